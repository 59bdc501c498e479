/* Parses a cron schedule, and finds its ticks. */
#include "core/cron.h"

#include "util/error.h"
#include "util/text.h"
#include "util/units.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#define MINUTE INT64_C(60)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
/* The longest gap there is: from 29 February 2096 to 29 February 2104. */
#define HORIZON (DAY * 366 * 8)
#define SPACE " \t\r\n"
#define BIT(n) (UINT64_C(1) << (n))

enum { MINUTES, HOURS, DAYS, MONTHS, WEEKDAYS, FIELD_COUNT };

static const struct field {
    const char *name;
    long min, max;
    long open_end; /* Where "*" and "n/step" stop. */
    const char *words;
} fields[FIELD_COUNT] = {
    { "minute", 0, 59, 59, "" },
    { "hour", 0, 23, 23, "" },
    { "day of month", 1, 31, 31, "" },
    { "month", 1, 12, 12, "janfebmaraprmayjunjulaugsepoctnovdec" },
    { "day of week", 0, 7, 6, "sunmontuewedthufrisat" },
};

static bool parse_number(long *out, const char *text)
{
    char *end = NULL;

    text += *text == '+';
    *out = strtol(text, &end, 10);
    return isdigit((unsigned char)*text) && *end == '\0';
}

static bool parse_value(long *out, const char *text, const struct field *field)
{
    for (long i = 0; field->words[3 * i]; i++) {
        if (strlen(text) == 3 && strncasecmp(text, field->words + 3 * i, 3) == 0) {
            *out = field->min + i;
            return true;
        }
    }
    return parse_number(out, text) && *out >= field->min && *out <= field->max;
}

/* "*", "a" or "a-b", each with or without "/step". *any is set by one that restricts nothing. */
static bool parse_range(uint64_t *bits, bool *any, char *text, const struct field *field)
{
    char *step_text = text;
    char *high_text = strsep(&step_text, "/");
    const char *low_text = strsep(&high_text, "-");
    long low = field->min, high = field->open_end, step = 1;

    if (step_text && (!parse_number(&step, step_text) || step == 0))
        return false;
    if (strcmp(low_text, "*") == 0 || strcmp(low_text, "?") == 0) {
        *any |= step == 1;
    } else {
        if (!parse_value(&low, low_text, field) ||
            (high_text && !parse_value(&high, high_text, field)))
            return false;
        if (!high_text && (!step_text || low > high))
            high = low;
    }
    for (long value = low; value <= high; value++)
        if ((value - low) % step == 0)
            *bits |= BIT(value);
    return low <= high;
}

static enum defrag_code parse_field(uint64_t *bits, bool *any, char *text,
                                    const struct field *field, struct defrag_error *err)
{
    char *rest = NULL;

    for (char *range = strtok_r(text, ",", &rest); range; range = strtok_r(NULL, ",", &rest)) {
        char original[64];

        dfg_format(original, sizeof(original), "%s", range);
        if (!parse_range(bits, any, range, field))
            return dfg_fail(err, DEFRAG_EINVAL,
                            "bad %s \"%s\": write *, a value from %ld to %ld or a rising range, "
                            "with or without a /step",
                            field->name, original, field->min, field->max);
    }
    return DEFRAG_OK;
}

static enum defrag_code parse_fields(struct dfg_cron *out, char *text, struct defrag_error *err)
{
    uint64_t *const bits[] = { &out->minutes, &out->hours, &out->days, &out->months,
                               &out->weekdays };
    bool any[FIELD_COUNT] = { false };
    char *words[FIELD_COUNT], *rest = NULL;
    size_t count = 0;

    for (char *word = strtok_r(text, SPACE, &rest); word; word = strtok_r(NULL, SPACE, &rest))
        if (count++ < FIELD_COUNT)
            words[count - 1] = word;
    if (count != FIELD_COUNT)
        return dfg_fail(err, DEFRAG_EINVAL,
                        "a schedule has 5 fields (minute, hour, day of month, month, day of "
                        "week), not %zu",
                        count);
    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (parse_field(bits[i], &any[i], words[i], &fields[i], err) != DEFRAG_OK)
            return err->code;
    out->weekdays |= out->weekdays >> 7; /* Sunday is 0 or 7. */
    out->either_day = !any[DAYS] && !any[WEEKDAYS];
    if (!out->minutes || !out->hours || dfg_cron_next(out, 0) == DFG_UNKNOWN)
        return dfg_fail(err, DEFRAG_EINVAL, "the schedule can never fire");
    return DEFRAG_OK;
}

static enum defrag_code parse_descriptor(struct dfg_cron *out, const char *text,
                                         struct defrag_error *err)
{
    static const char *const synonyms[][2] = {
        { "@hourly", "0 * * * *" },   { "@daily", "0 0 * * *" },   { "@midnight", "0 0 * * *" },
        { "@weekly", "0 0 * * 0" },   { "@monthly", "0 0 1 * *" }, { "@yearly", "0 0 1 1 *" },
        { "@annually", "0 0 1 1 *" },
    };
    int64_t ms = 0;

    for (size_t i = 0; i < DFG_COUNT(synonyms); i++)
        if (strcmp(text, synonyms[i][0]) == 0)
            return dfg_cron_parse(out, synonyms[i][1], err);
    if (!dfg_starts_with(text, "@every ") || !dfg_parse_duration(&ms, text + strlen("@every ")))
        return dfg_fail(err, DEFRAG_EINVAL,
                        "\"%s\" is not @hourly, @daily, @weekly, @monthly, @yearly, or @every "
                        "with a duration such as 36h",
                        text);
    out->every = ms < DFG_SECOND ? 1 : ms / DFG_SECOND;
    return DEFRAG_OK;
}

enum defrag_code dfg_cron_parse(struct dfg_cron *out, const char *text, struct defrag_error *err)
{
    char copy[513];

    *out = (struct dfg_cron){ 0 };
    if (strlen(text) >= sizeof(copy))
        return dfg_fail(err, DEFRAG_EINVAL, "a schedule has at most %zu bytes", sizeof(copy) - 1);
    if (strstr(text, "TZ="))
        return dfg_fail(err, DEFRAG_EINVAL, "a schedule takes no time zone: give that in timeZone");
    snprintf(copy, sizeof(copy), "%s", text);

    char *trimmed = dfg_trim(copy);
    return *trimmed == '@' ? parse_descriptor(out, trimmed, err) : parse_fields(out, trimmed, err);
}

static bool fires_on(const struct dfg_cron *cron, const struct tm *date)
{
    bool day = cron->days & BIT(date->tm_mday);
    bool weekday = cron->weekdays & BIT(date->tm_wday);

    return cron->either_day ? day || weekday : day && weekday;
}

/* The first match after a reading of the clock, as if clocks never changed. */
static int64_t next_on_clock(const struct dfg_cron *cron, int64_t after)
{
    for (time_t at = after - after % MINUTE + MINUTE; at <= after + HORIZON;) {
        struct tm date;

        if (!gmtime_r(&at, &date))
            break;
        if (!(cron->months & BIT(date.tm_mon + 1)))
            at += DAY * (date.tm_mday < 28 ? 28 - date.tm_mday : 1) - at % DAY;
        else if (!fires_on(cron, &date))
            at += DAY - at % DAY;
        else if (!(cron->hours & BIT(date.tm_hour)))
            at += HOUR - at % HOUR;
        else if (!(cron->minutes & BIT(date.tm_min)))
            at += MINUTE;
        else
            return at;
    }
    return DFG_UNKNOWN;
}

int64_t dfg_cron_next(const struct dfg_cron *cron, int64_t after)
{
    if (cron->every)
        return after + cron->every;
    for (int64_t from = after; from <= after + HORIZON;) {
        struct dfg_zone_offset offset = dfg_zone_offset_at(cron->zone, from + 1);
        int64_t match = next_on_clock(cron, from + offset.seconds);

        if (match == DFG_UNKNOWN)
            break;
        if (match - offset.seconds < offset.until)
            return match - offset.seconds;
        from = offset.until - 1; /* The clocks change first, so search again from there. */
    }
    return DFG_UNKNOWN;
}

int64_t dfg_cron_latest(const struct dfg_cron *cron, int64_t since, int64_t now)
{
    int64_t tick = dfg_cron_next(cron, since);

    if (tick == DFG_UNKNOWN || tick > now)
        return DFG_UNKNOWN;
    if (cron->every)
        return now - (now - since) % cron->every;
    /* Bisect, so that years of missed ticks cost no more than a few. */
    for (int64_t end = now; tick < end;) {
        int64_t middle = tick + (end - tick) / 2;
        int64_t next = dfg_cron_next(cron, middle);

        if (next != DFG_UNKNOWN && next <= end)
            tick = next;
        else
            end = middle;
    }
    return tick;
}
