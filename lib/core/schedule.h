/* Cron schedules, and the decisions about a policy. */
#ifndef DFG_CORE_SCHEDULE_H
#define DFG_CORE_SCHEDULE_H

#include "core/cluster.h"
#include "util/zone.h"

struct dfg_cron {
    uint64_t minutes, hours, days, months, weekdays; /* Bit n stands for the value n. */
    bool either_day;             /* Both day fields are restricted, so one match is enough. */
    int64_t every;               /* The seconds of "@every", which stands in for the rest, or 0. */
    const struct dfg_zone *zone; /* Whose clocks the fields refer to. NULL is UTC. */
};

/* Also refuses a time zone, and a schedule that can never fire. */
enum defrag_code dfg_cron_parse(struct dfg_cron *out, const char *text, struct defrag_error *err);

/* The first tick after a time. "@every" counts from that time. A time of day that daylight saving
 * skips has no tick, and one that it repeats has two. */
int64_t dfg_cron_next(const struct dfg_cron *cron, int64_t after);
/* The last tick that is after since and not after now, or DFG_UNKNOWN. */
int64_t dfg_cron_latest(const struct dfg_cron *cron, int64_t since, int64_t now);

#define DFG_DEFAULT_MIN_INTERVAL 3600
/* Even under Allow, a cluster that stays unhealthy must not collect runs without end. */
#define DFG_MAX_ACTIVE_RUNS 10

struct dfg_policy {
    bool scheduled;
    struct dfg_cron cron;
    int64_t free_space_above, quota_usage_above; /* The fields of "when", or 0. */
    int64_t min_interval;
    int64_t starting_deadline; /* May be DFG_UNKNOWN. */
    bool suspend, allow_concurrent;
};

/* All but created_at may be DFG_UNKNOWN. */
struct dfg_policy_past {
    int64_t created_at;
    int64_t last_tick;  /* The last that was dealt with, with a run or without. */
    int64_t not_before; /* Earlier ticks belong to an older schedule or to a suspension. */
    int64_t last_run;   /* The tick of the last run. */
    int64_t fruitless;  /* Runs in a row that reclaimed nothing. */
    int64_t active;     /* Runs that have not finished. */
};

enum dfg_firing {
    DFG_POLICY_SUSPENDED,
    DFG_POLICY_NOT_YET,
    DFG_POLICY_VOID, /* The tick is before not_before. */
    DFG_POLICY_MISSED,
    DFG_POLICY_BUSY,
    DFG_POLICY_MUST_PROBE, /* Ask again with the cluster. */
    DFG_POLICY_NO_QUOTA,   /* Not met, but it asks about a quota that is unknown. */
    DFG_POLICY_NOT_MET,
    DFG_POLICY_RESTING, /* Met, but too soon after the last run. */
    DFG_POLICY_FIRES,
};

/* Such as "MissedSchedule". */
const char *dfg_firing_reason(enum dfg_firing firing);
/* Why there is no run, in a few words. */
const char *dfg_firing_phrase(enum dfg_firing firing);

struct dfg_policy_verdict {
    enum dfg_firing firing;
    int64_t tick; /* The tick that this deals with, or DFG_UNKNOWN. */
    int64_t next; /* The first tick that is left then, or DFG_UNKNOWN. */
};

/* Whether a stored time lies further ahead than clocks differ, so that a clock was wrong. */
bool dfg_is_future(int64_t stored, int64_t now);
/* Replaces such times. The schedule then starts again from now, and no rest is owed. */
struct dfg_policy_past dfg_policy_without_future(struct dfg_policy_past past, int64_t now);

bool dfg_policy_has_when(const struct dfg_policy *policy);

/* seen is the result of a probe, or NULL. */
struct dfg_policy_verdict dfg_policy_decide(const struct dfg_policy *policy,
                                            const struct dfg_policy_past *past,
                                            const struct dfg_cluster *seen, int64_t now);

/* Until when a policy with "when" creates no run. */
int64_t dfg_policy_rest_ends(const struct dfg_policy *policy, const struct dfg_policy_past *past,
                             bool nospace);
/* How often "when" alone probes its cluster. */
int64_t dfg_policy_probe_interval(const struct dfg_policy *policy);

/* What a policy now asks of one of its unfinished runs. */
enum dfg_instruction {
    DFG_RUN_GOES_ON,
    DFG_RUN_IS_HELD,
    DFG_RUN_IS_UPDATED, /* It takes the policy's present fields. */
    DFG_RUN_IS_CANCELLED,
};

struct dfg_run_and_policy {
    bool changed_cluster; /* The run has. */
    bool suspended, invalid;
    bool edited; /* The policy's fields for its runs are not those that it gave this one. */
    bool other_cluster;
};

enum dfg_instruction dfg_run_instruction(struct dfg_run_and_policy facts);

/* base, doubled so many times, but no longer than limit unless base is. */
int64_t dfg_back_off(int64_t base, int64_t times, int64_t limit);

#endif
