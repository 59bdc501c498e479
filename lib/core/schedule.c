/* When a policy creates a run, and what it asks of those that it has created. */
#include "core/schedule.h"

#include "core/rule.h"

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
