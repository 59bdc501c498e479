/* Time zones: POSIX TZ rules, TZif files, and a cache of those that have been named. */
#include "util/zone.h"

#include "util/file.h"
#include "util/text.h"
#include "util/units.h"

#include <ctype.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Parses a POSIX TZ rule, and works out the daylight saving changes that follow from it. */

#define HOUR INT64_C(3600)
#define DAY (24 * HOUR)
#define MAX_HOURS 167 /* A change may lie up to a week from the day that names it. */

/* Each of these moves *text past what it reads. */

static bool skip(const char **text, char mark)
{
    bool found = **text == mark;

    *text += found;
    return found;
}

static bool skip_name(const char **text)
{
    const char *start = *text;

    if (skip(text, '<')) {
        *text += strcspn(*text, ">");
        return skip(text, '>');
    }
    while (isalpha((unsigned char)**text))
        ++*text;
    return *text > start;
}

static bool read_number(int *out, const char **text, int least, int most)
{
    char *end = NULL;

    if (!isdigit((unsigned char)**text))
        return false;

    long number = strtol(*text, &end, 10);
    *text = end;
    *out = (int)number;
    return number >= least && number <= most;
}

/* [+|-]hh[:mm[:ss]] */
static bool read_time(int64_t *out, const char **text)
{
    int sign = !skip(text, '+') && skip(text, '-') ? -1 : 1;
    int hours = 0, minutes = 0, seconds = 0;
    bool valid = read_number(&hours, text, 0, MAX_HOURS) &&
                 (!skip(text, ':') || read_number(&minutes, text, 0, 59)) &&
                 (!skip(text, ':') || read_number(&seconds, text, 0, 59));

    *out = sign * (hours * HOUR + minutes * INT64_C(60) + seconds);
    return valid;
}

/* POSIX counts westwards. */
static bool read_offset(int64_t *out, const char **text)
{
    bool valid = read_time(out, text);

    *out = -*out;
    return valid;
}

/* ,Mmonth.week.weekday[/time] */
static bool read_change(struct dfg_zone_change *out, const char **text)
{
    out->seconds = 2 * HOUR;
    return skip(text, ',') && skip(text, 'M') && read_number(&out->month, text, 1, 12) &&
           skip(text, '.') && read_number(&out->week, text, 1, 5) && skip(text, '.') &&
           read_number(&out->weekday, text, 0, 6) &&
           (!skip(text, '/') || read_time(&out->seconds, text));
}

/* Refuses the day-of-year forms, which no zone of the tz database uses. */
static bool zone_rule_parse(struct dfg_zone_rule *out, const char *text)
{
    *out = (struct dfg_zone_rule){ 0 };
    if (!skip_name(&text) || !read_offset(&out->standard, &text))
        return false;
    out->daylight = out->standard;
    if (!*text)
        return true;
    out->daylight += HOUR;
    return skip_name(&text) && (*text == ',' || read_offset(&out->daylight, &text)) &&
           read_change(&out->start, &text) && read_change(&out->end, &text) && !*text;
}

/* The Unix time of a change. year is as in struct tm, and offset is the one that the change ends.
 */
static int64_t time_of(const struct dfg_zone_change *change, int year, int64_t offset)
{
    struct tm first = { .tm_year = year, .tm_mon = change->month - 1, .tm_mday = 1 };
    struct tm next_month = { .tm_year = year, .tm_mon = change->month, .tm_mday = 1 };
    int64_t day = timegm(&first);

    day += ((change->weekday - first.tm_wday + 7) % 7 + 7 * (change->week - 1)) * DAY;
    if (day >= timegm(&next_month))
        day -= 7 * DAY;
    return day + change->seconds - offset;
}

static struct dfg_zone_offset zone_rule_offset_at(const struct dfg_zone_rule *rule, int64_t time)
{
    struct dfg_zone_offset offset = { rule->standard, INT64_MAX };
    time_t now = (time_t)time;
    struct tm date;

    if (rule->daylight == rule->standard || !gmtime_r(&now, &date))
        return offset;
    /* The next change tells the offset: it is the one that the change ends. */
    for (int year = date.tm_year - 1; year <= date.tm_year + 1; year++) {
        const struct dfg_zone_offset candidates[] = {
            { rule->standard, time_of(&rule->start, year, rule->standard) },
            { rule->daylight, time_of(&rule->end, year, rule->daylight) },
        };

        for (size_t i = 0; i < 2; i++)
            if (candidates[i].until > time && candidates[i].until < offset.until)
                offset = candidates[i];
    }
    return offset;
}

/* Parses a zone's TZif file, and looks up offsets in it. */

#define HEADER_SIZE 44
#define TYPE_SIZE 6
#define MAX_COUNT 65536
#define MAX_RULE 128

struct dfg_zone {
    struct dfg_zone_rule rule; /* Holds after the last listed offset. */
    size_t count;
    struct dfg_zone_offset offsets[];
};

/* A file has a block with 4-byte times, then one with 8-byte times, and then the rule. */
struct block {
    size_t change_count, type_count;
    const unsigned char *times, *type_indexes, *types, *end;
};

static uint64_t big_endian(const unsigned char *bytes, size_t size)
{
    uint64_t value = 0;

    while (size--)
        value = value << 8 | *bytes++;
    return value;
}

static bool find_block(struct block *out, const unsigned char *start, const unsigned char *end,
                       size_t time_size)
{
    enum { UTC_FLAGS, STANDARD_FLAGS, LEAPS, CHANGES, TYPES, NAME_BYTES, COUNTS };
    size_t counts[COUNTS];

    if (end - start < HEADER_SIZE || memcmp(start, "TZif", 4) != 0)
        return false;
    for (size_t i = 0; i < COUNTS; i++) {
        counts[i] = big_endian(start + HEADER_SIZE - 4 * (COUNTS - i), 4);
        if (counts[i] > MAX_COUNT)
            return false;
    }

    size_t size = HEADER_SIZE + counts[CHANGES] * (time_size + 1) + counts[TYPES] * TYPE_SIZE +
                  counts[NAME_BYTES] + counts[STANDARD_FLAGS] + counts[UTC_FLAGS];
    /* The zones under right/ count leap seconds, so their times are not Unix times. */
    if (counts[LEAPS] > 0 || counts[TYPES] == 0 || size > (size_t)(end - start))
        return false;
    out->change_count = counts[CHANGES];
    out->type_count = counts[TYPES];
    out->times = start + HEADER_SIZE;
    out->type_indexes = out->times + counts[CHANGES] * time_size;
    out->types = out->type_indexes + counts[CHANGES];
    out->end = start + size;
    return true;
}

/* The rule stands between two newlines. */
static bool read_rule(struct dfg_zone_rule *out, const unsigned char *start, size_t size)
{
    char text[MAX_RULE] = "";

    if (size < 2 || size > sizeof(text) || start[0] != '\n' || start[size - 1] != '\n')
        return false;
    memcpy(text, start + 1, size - 2);
    return zone_rule_parse(out, text);
}

static bool read_offsets(struct dfg_zone *zone, const struct block *block)
{
    for (size_t i = 0; i < block->change_count; i++) {
        size_t type = i == 0 ? 0 : block->type_indexes[i - 1];

        if (type >= block->type_count)
            return false;
        zone->offsets[zone->count++] = (struct dfg_zone_offset){
            .seconds = (int32_t)big_endian(block->types + type * TYPE_SIZE, 4),
            .until = (int64_t)big_endian(block->times + i * 8, 8),
        };
    }
    return true;
}

struct dfg_zone *dfg_zone_parse(const unsigned char *data, size_t size)
{
    const unsigned char *end = data + size;
    struct block block;

    if (!find_block(&block, data, end, 4) || !find_block(&block, block.end, end, 8))
        return NULL;

    struct dfg_zone *zone = calloc(1, sizeof(*zone) + block.change_count * sizeof(*zone->offsets));
    if (zone && read_offsets(zone, &block) &&
        read_rule(&zone->rule, block.end, (size_t)(end - block.end)))
        return zone;
    free(zone);
    return NULL;
}

struct dfg_zone_offset dfg_zone_offset_at(const struct dfg_zone *zone, int64_t time)
{
    if (!zone)
        return (struct dfg_zone_offset){ 0, INT64_MAX };
    for (size_t i = 0; i < zone->count; i++)
        if (time < zone->offsets[i].until)
            return zone->offsets[i];
    return zone_rule_offset_at(&zone->rule, time);
}

/* Finds a time zone by name, and keeps it for all the policies that name it. */

#define MAX_NAME 64
#define MAX_FILE (256 * DFG_KIB)

struct known_zone {
    struct known_zone *next;
    struct dfg_zone *zone;
    char name[MAX_NAME + 1];
};

/* Each part of a zone's name starts with a capital. That keeps out "..", "/etc" and "localtime". */
static bool is_zone_name(const char *name)
{
    for (const char *at = name; *at; at++) {
        bool starts_part = at == name || at[-1] == '/';

        if (starts_part ? !isupper((unsigned char)*at)
                        : !isalnum((unsigned char)*at) && !strchr("/_+-", *at))
            return false;
    }
    return *name && strlen(name) <= MAX_NAME;
}

/* The machine's zones come first, because they are updated when a country changes its rules. */
static struct dfg_zone *load(const char *name)
{
    const char *folder = secure_getenv("TZDIR");
    struct dfg_zone *zone = NULL;
    struct defrag_error unused;
    char path[PATH_MAX];
    char *data = NULL;
    size_t size = 0;

    snprintf(path, sizeof(path), "%s/%s", folder && *folder ? folder : "/usr/share/zoneinfo", name);
    if (dfg_read_file(&data, &size, path, MAX_FILE, name, &unused) == DEFRAG_OK)
        zone = dfg_zone_parse((const unsigned char *)data, size);
    free(data);
    for (const struct dfg_zone_file *file = dfg_builtin_zones; !zone && file && file->name; file++)
        if (strcmp(file->name, name) == 0)
            zone = dfg_zone_parse(file->data, file->size);
    return zone;
}

static const struct dfg_zone *find_or_load(struct known_zone **list, const char *name)
{
    for (const struct known_zone *known = *list; known; known = known->next)
        if (strcmp(known->name, name) == 0)
            return known->zone;

    struct known_zone *added = calloc(1, sizeof(*added));
    if (!added || !(added->zone = load(name))) {
        free(added);
        return NULL;
    }
    snprintf(added->name, sizeof(added->name), "%s", name);
    added->next = *list;
    *list = added;
    return added->zone;
}

enum defrag_code dfg_zone_find(const struct dfg_zone **out, const char *name,
                               struct defrag_error *err)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static struct known_zone *list;

    *out = NULL;
    if (strcmp(name, "UTC") == 0 || strcmp(name, "Etc/UTC") == 0)
        return DEFRAG_OK;
    pthread_mutex_lock(&mutex);
    *out = is_zone_name(name) ? find_or_load(&list, name) : NULL;
    pthread_mutex_unlock(&mutex);
    if (*out)
        return DEFRAG_OK;
    return dfg_fail(err, DEFRAG_EINVAL,
                    "unknown time zone \"%.100s\": expected a name from this machine's tz "
                    "database, such as Europe/Berlin",
                    name);
}
