/* Parses a POSIX TZ rule, and works out the daylight saving changes that follow from it. */
#include "util/zone_rule.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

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

bool dfg_zone_rule_parse(struct dfg_zone_rule *out, const char *text)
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

struct dfg_zone_offset dfg_zone_rule_offset_at(const struct dfg_zone_rule *rule, int64_t time)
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
