/* Cron schedules, and when a policy creates a run. */
#include "core/schedule.h"

#include "core/rule.h"
#include "util/text.h"
#include "util/units.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

/* Parses a cron schedule, and finds its ticks. */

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

/* When a policy creates a run, and what it asks of those that it has created. */

#define PROBE_INTERVAL 60
#define CLOCK_TOLERANCE 60
#define LONGEST_REST (INT64_C(24) * 3600)
#define LONGEST_REST_WHEN_FULL (INT64_C(15) * 60)

static const struct {
    const char *reason, *why;
} verdicts[] = {
    [DFG_POLICY_SUSPENDED] = { "Suspended", "it is suspended" },
    [DFG_POLICY_NOT_YET] = { "Scheduled", "no scheduled time is due" },
    [DFG_POLICY_VOID] = { "Scheduled", "the schedule was not in force then" },
    [DFG_POLICY_MISSED] = { "MissedSchedule", "the scheduled time was missed" },
    [DFG_POLICY_BUSY] = { "ConcurrencyForbidden", "an earlier run has not finished" },
    [DFG_POLICY_MUST_PROBE] = { "Unreachable", "its cluster could not be looked at" },
    [DFG_POLICY_NO_QUOTA] = { "QuotaUnknown", "the quota is unknown" },
    [DFG_POLICY_NOT_MET] = { "BelowThreshold", "no member meets spec.when" },
    [DFG_POLICY_RESTING] = { "BackingOff", "it is too soon after the last run" },
    [DFG_POLICY_FIRES] = { "WouldFire", "" },
};

const char *dfg_firing_reason(enum dfg_firing firing)
{
    return verdicts[firing].reason;
}

const char *dfg_firing_phrase(enum dfg_firing firing)
{
    return verdicts[firing].why;
}

int64_t dfg_back_off(int64_t base, int64_t times, int64_t limit)
{
    for (; times > 0 && base > 0 && base < limit; times--)
        base = base > limit / 2 ? limit : base * 2;
    return base;
}

bool dfg_is_future(int64_t stored, int64_t now)
{
    return stored > now + CLOCK_TOLERANCE;
}

struct dfg_policy_past dfg_policy_without_future(struct dfg_policy_past past, int64_t now)
{
    if (dfg_is_future(past.last_tick == DFG_UNKNOWN ? past.created_at : past.last_tick, now)) {
        past.last_tick = now;
        past.not_before = DFG_UNKNOWN;
    }
    if (dfg_is_future(past.last_run, now))
        past.last_run = DFG_UNKNOWN;
    return past;
}

bool dfg_policy_has_when(const struct dfg_policy *policy)
{
    return policy->free_space_above || policy->quota_usage_above;
}

int64_t dfg_policy_probe_interval(const struct dfg_policy *policy)
{
    return policy->min_interval < PROBE_INTERVAL ? policy->min_interval : PROBE_INTERVAL;
}

int64_t dfg_policy_rest_ends(const struct dfg_policy *policy, const struct dfg_policy_past *past,
                             bool nospace)
{
    int64_t rest = policy->min_interval, limit = LONGEST_REST;

    if (past->last_run == DFG_UNKNOWN || (policy->scheduled && past->fruitless <= 0))
        return 0;
    if (nospace) {
        /* The cluster is read-only, so there is little left to spare it from. */
        rest = dfg_policy_probe_interval(policy);
        limit = LONGEST_REST_WHEN_FULL;
    } else if (policy->scheduled) {
        rest = dfg_cron_next(&policy->cron, past->last_run) - past->last_run;
    }
    return past->last_run + dfg_back_off(rest, past->fruitless, limit);
}

static enum dfg_firing judge_when(const struct dfg_policy *policy, const struct dfg_cluster *seen)
{
    enum dfg_firing firing = DFG_POLICY_NOT_MET;

    if (dfg_cluster_nospace(seen))
        return DFG_POLICY_FIRES;
    DFG_EACH_MEMBER (member, seen) {
        int64_t size = member->seen.db_size;

        /* No run can shrink a learner. */
        if (!member->seen.answered || member->learner)
            continue;
        if (policy->free_space_above && size - member->seen.in_use > policy->free_space_above)
            return DFG_POLICY_FIRES;
        if (policy->quota_usage_above && member->quota == DFG_UNKNOWN)
            firing = DFG_POLICY_NO_QUOTA;
        if (policy->quota_usage_above && dfg_member_has_quota(member) &&
            dfg_above_share(size, member->quota, policy->quota_usage_above))
            return DFG_POLICY_FIRES;
    }
    return firing;
}

static enum dfg_firing judge_moment(const struct dfg_policy *policy,
                                    const struct dfg_policy_past *past,
                                    const struct dfg_cluster *seen, int64_t moment)
{
    /* Without a schedule, Allow would add a run at every probe for as long as one is deferred. */
    if (past->active >= (policy->scheduled && policy->allow_concurrent ? DFG_MAX_ACTIVE_RUNS : 1))
        return DFG_POLICY_BUSY;
    if (!dfg_policy_has_when(policy))
        return DFG_POLICY_FIRES;
    if (!seen)
        return DFG_POLICY_MUST_PROBE;

    enum dfg_firing firing = judge_when(policy, seen);
    if (firing == DFG_POLICY_FIRES &&
        moment < dfg_policy_rest_ends(policy, past, dfg_cluster_nospace(seen)))
        return DFG_POLICY_RESTING;
    return firing;
}

struct dfg_policy_verdict dfg_policy_decide(const struct dfg_policy *policy,
                                            const struct dfg_policy_past *past,
                                            const struct dfg_cluster *seen, int64_t now)
{
    if (policy->suspend)
        return (struct dfg_policy_verdict){ DFG_POLICY_SUSPENDED, DFG_UNKNOWN, DFG_UNKNOWN };
    if (!policy->scheduled) {
        enum dfg_firing firing = judge_moment(policy, past, seen, now);

        return (struct dfg_policy_verdict){ firing, firing == DFG_POLICY_FIRES ? now : DFG_UNKNOWN,
                                            DFG_UNKNOWN };
    }

    int64_t since = past->last_tick == DFG_UNKNOWN ? past->created_at : past->last_tick;
    int64_t tick = dfg_cron_latest(&policy->cron, since, now);
    int64_t next = dfg_cron_next(&policy->cron, tick == DFG_UNKNOWN ? since : tick);

    if (tick == DFG_UNKNOWN)
        return (struct dfg_policy_verdict){ DFG_POLICY_NOT_YET, tick, next };
    if (tick < past->not_before)
        return (struct dfg_policy_verdict){ DFG_POLICY_VOID, tick, next };
    if (policy->starting_deadline != DFG_UNKNOWN && now - tick > policy->starting_deadline)
        return (struct dfg_policy_verdict){ DFG_POLICY_MISSED, tick, next };

    enum dfg_firing firing = judge_moment(policy, past, seen, tick);
    if (firing == DFG_POLICY_MUST_PROBE)
        return (struct dfg_policy_verdict){ firing, DFG_UNKNOWN, tick };
    return (struct dfg_policy_verdict){ firing, tick, next };
}

enum dfg_instruction dfg_run_instruction(struct dfg_run_and_policy facts)
{
    if (facts.suspended && !facts.changed_cluster)
        return DFG_RUN_IS_HELD;
    if (facts.invalid || !facts.edited)
        return DFG_RUN_GOES_ON;
    /* A run cannot be moved to another cluster. */
    if (facts.other_cluster)
        return facts.changed_cluster ? DFG_RUN_GOES_ON : DFG_RUN_IS_CANCELLED;
    return DFG_RUN_IS_UPDATED;
}
