/* Parses and prints sizes, percentages and durations. */
#include "util/units.h"

#include "util/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MAX_TEXT 64
#define MAX_DURATION_MS (INT64_C(3650) * 24 * 3600 * DFG_SECOND)

/* An exact decimal number, since a double would get 1.1Gi and 2^63-1 wrong. */
struct decimal {
    unsigned char digits[MAX_TEXT + 24]; /* Least significant first, with room for 1024^6. */
    int count;
    long exponent;
};

/* Returns the text after the number, or NULL without digits or with too many. */
static const char *scan_decimal(struct decimal *out, const char *text)
{
    const char *whole_end = text + strspn(text, "0123456789");
    const char *end = whole_end;

    *out = (struct decimal){ 0 };
    if (*end == '.') {
        out->exponent = -(long)strspn(end + 1, "0123456789");
        end += 1 - out->exponent;
    }
    if (end - text > MAX_TEXT)
        return NULL;
    for (const char *at = end; at-- > text;)
        if (at != whole_end)
            out->digits[out->count++] = (unsigned char)(*at - '0');
    return out->count > 0 ? end : NULL;
}

static void multiply(struct decimal *number, unsigned factor)
{
    unsigned carry = 0;

    for (int i = 0; i < number->count || carry > 0; i++) {
        if (i == number->count)
            number->count++;
        carry += number->digits[i] * factor;
        number->digits[i] = carry % 10;
        carry /= 10;
    }
}

static bool round_up(int64_t *out, const struct decimal *number)
{
    int64_t value = 0;
    bool fraction = false;

    for (int i = number->count; i-- > 0;) {
        if (i + number->exponent < 0)
            fraction |= number->digits[i] != 0;
        else if (__builtin_mul_overflow(value, 10, &value) ||
                 __builtin_add_overflow(value, number->digits[i], &value))
            return false;
    }
    for (long i = 0; i < number->exponent && value != 0; i++)
        if (__builtin_mul_overflow(value, 10, &value))
            return false;
    return !__builtin_add_overflow(value, fraction ? 1 : 0, out);
}

static bool apply_exponent(struct decimal *number, const char *text)
{
    const char *digits = text + (*text == '+' || *text == '-');
    size_t length = strspn(digits, "0123456789");

    if (length == 0 || length > 9 || digits[length])
        return false;
    number->exponent += strtol(text, NULL, 10);
    return true;
}

static bool apply_suffix(struct decimal *number, const char *suffix)
{
    static const char binary[] = "KMGTPE";
    static const char metric[] = "num kMGTPE";

    if (!*suffix)
        return true;
    if (strchr(binary, *suffix) && strcmp(suffix + 1, "i") == 0) {
        for (const char *step = strchr(binary, *suffix) + 1; step > binary; step--)
            multiply(number, 1024);
        return true;
    }
    if (*suffix != ' ' && strchr(metric, *suffix) && !suffix[1]) {
        number->exponent += 3 * (strchr(metric, *suffix) - strchr(metric, ' '));
        return true;
    }
    return (*suffix == 'e' || *suffix == 'E') && apply_exponent(number, suffix + 1);
}

bool dfg_parse_quantity(int64_t *bytes, const char *text)
{
    struct decimal number;
    const char *suffix = scan_decimal(&number, text + (*text == '+' || *text == '-'));
    int64_t value = 0;

    if (!suffix || !apply_suffix(&number, suffix) || !round_up(&value, &number))
        return false;
    *bytes = *text == '-' ? -value : value;
    return true;
}

/* The Kubernetes suffix for a unit as people write it. */
static const char *quantity_suffix(const char *unit)
{
    static const char *const spellings[][3] = {
        { "", "B", "" },       { "k", "KB", "K" },    { "M", "MB", "" },
        { "G", "GB", "G" },    { "T", "TB", "T" },    { "Ki", "KiB", "Ki" },
        { "Mi", "MiB", "Mi" }, { "Gi", "GiB", "Gi" }, { "Ti", "TiB", "Ti" },
    };

    for (size_t i = 0; *unit && i < DFG_COUNT(spellings); i++)
        if (strcasecmp(unit, spellings[i][1]) == 0 || strcasecmp(unit, spellings[i][2]) == 0)
            return spellings[i][0];
    return unit;
}

bool dfg_parse_size(int64_t *bytes, const char *text)
{
    char quantity[MAX_TEXT];
    size_t length = strspn(text, "+-.0123456789");
    const char *unit = text + length + strspn(text + length, " ");
    bool two_numbers = strspn(unit, "+-.0123456789") > 0;
    bool fraction = *unit && !unit[1] && strchr("num", *unit);

    if (strlen(text) >= sizeof(quantity) || two_numbers || fraction)
        return false;
    snprintf(quantity, sizeof(quantity), "%.*s%s", (int)length, text, quantity_suffix(unit));
    return dfg_parse_quantity(bytes, quantity);
}

bool dfg_parse_percent(int64_t *percent, const char *text)
{
    char *end = NULL;
    long value = strtol(text, &end, 10);

    if (*text < '1' || *text > '9' || strcmp(end, "%") != 0 || value > 100)
        return false;
    *percent = value;
    return true;
}

/* Turns the number into microseconds and returns the text after its unit, or NULL. */
static const char *apply_time_unit(struct decimal *number, const char *text)
{
    static const struct {
        const char *name;
        unsigned factor;
        int exponent;
    } units[] = { { "ns", 1, -3 }, { "us", 1, 0 }, { "µs", 1, 0 }, { "μs", 1, 0 },
                  { "ms", 1, 3 },  { "s", 1, 6 },  { "m", 60, 6 }, { "h", 3600, 6 } };

    for (size_t i = 0; i < DFG_COUNT(units); i++) {
        if (dfg_starts_with(text, units[i].name)) {
            multiply(number, units[i].factor);
            number->exponent += units[i].exponent;
            return text + strlen(units[i].name);
        }
    }
    return NULL;
}

bool dfg_parse_duration(int64_t *ms, const char *text)
{
    int64_t total_us = 0;

    text += *text == '+';
    if (strcmp(text, "0") == 0)
        text = "0s";
    do {
        struct decimal number;
        int64_t us = 0;

        text = scan_decimal(&number, text);
        text = text ? apply_time_unit(&number, text) : NULL;
        if (!text || !round_up(&us, &number) || us > MAX_DURATION_MS * 1000 - total_us)
            return false;
        total_us += us;
    } while (*text);
    *ms = (total_us + 999) / 1000;
    return true;
}

struct defrag_words defrag_size_words(int64_t bytes)
{
    static const char *const units[] = { "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
    struct defrag_words words;
    double size = (bytes < 0 ? -(double)bytes : (double)bytes) / 1024;
    size_t unit = 0;

    if (size < 1) {
        snprintf(words.text, sizeof(words.text), "%d B", (int)bytes);
        return words;
    }
    for (; size >= 1023.95; unit++)
        size /= 1024;

    /* In integers, so that the caller's locale cannot change the decimal point. */
    int tenths = (int)(size * 10 + 0.5);
    snprintf(words.text, sizeof(words.text), "%s%d.%d %s", bytes < 0 ? "-" : "", tenths / 10,
             tenths % 10, units[unit]);
    return words;
}

struct defrag_words defrag_time_words(int64_t milliseconds)
{
    struct defrag_words words = { "" };
    int64_t tenths = milliseconds / 100 + (milliseconds % 100 >= 50);
    int64_t seconds = milliseconds / 1000 + (milliseconds % 1000 >= 500);

    if (milliseconds != 0 && milliseconds < 1000) {
        dfg_append(words.text, sizeof(words.text), "%" PRId64 "ms", milliseconds);
    } else if (tenths < 600 && tenths % 10 != 0) {
        dfg_append(words.text, sizeof(words.text), "%d.%ds", (int)tenths / 10, (int)tenths % 10);
    } else {
        if (seconds >= 3600)
            dfg_append(words.text, sizeof(words.text), "%" PRId64 "h", seconds / 3600);
        if (seconds / 60 % 60 != 0)
            dfg_append(words.text, sizeof(words.text), "%dm", (int)(seconds / 60 % 60));
        if (seconds % 60 != 0 || seconds == 0)
            dfg_append(words.text, sizeof(words.text), "%ds", (int)(seconds % 60));
    }
    return words;
}
