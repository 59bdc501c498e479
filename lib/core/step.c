#include "core/step.h"

#include "core/forecast.h"
#include "core/health.h"
#include "core/release.h"

#define DEFAULT_KEPT_REVISIONS 1000
#define MAX_HANDOVERS 3
#define REST_ABOVE (2 * DFG_SECOND)
#define LONGEST_REST (30 * DFG_SECOND)

struct situation {
    const struct dfg_cluster *cluster;
    const struct dfg_progress *progress;
    const struct defrag_options *options;
    struct defrag_error *why;
    const struct dfg_member *next; /* The first that is due, or NULL. */
    bool to_compact, to_refresh;
};

/* Each stage below returns a step, or this to leave the decision to the next stage. */
static const struct dfg_step undecided = { .kind = DFG_STEP_DONE };

static struct dfg_step take(enum dfg_step_kind kind)
{
    return (struct dfg_step){ .kind = kind };
}

static struct dfg_step stop_for(enum dfg_reason reason)
{
    return reason ? (struct dfg_step){ .kind = DFG_STEP_STOP, .reason = reason } : undecided;
}

static struct dfg_step wait_for(enum dfg_reason reason)
{
    return reason ? (struct dfg_step){ .kind = DFG_STEP_WAIT, .reason = reason } : undecided;
}

int64_t dfg_compaction_target(const struct dfg_cluster *cluster,
                              const struct defrag_options *options)
{
    if (options->keep_revisions != DFG_UNKNOWN)
        return cluster->revision - options->keep_revisions;
    /* Revisions stand still under NOSPACE: the last ones hold what was just deleted. */
    return cluster->revision - (dfg_cluster_nospace(cluster) ? 0 : DEFAULT_KEPT_REVISIONS);
}

bool dfg_may_disarm(const struct dfg_cluster *cluster, const struct dfg_alarm *alarm)
{
    const struct dfg_member *member = dfg_cluster_find(cluster, alarm->member);

    return !alarm->corrupt && !(member && member->remote);
}

int64_t dfg_rest_after(int64_t pause_ms, const struct dfg_cluster *cluster,
                       const struct defrag_options *options)
{
    if (options->wait_between_defrags != DFG_UNKNOWN)
        return options->wait_between_defrags;
    if (pause_ms <= REST_ABOVE || dfg_cluster_nospace(cluster))
        return 0;
    return pause_ms < LONGEST_REST ? pause_ms : LONGEST_REST;
}

static const struct dfg_member *first_due(const struct dfg_cluster *cluster)
{
    const struct dfg_member *order[DFG_MAX_MEMBERS];

    dfg_cluster_order(order, cluster);
    for (size_t i = 0; i < cluster->count; i++)
        if (dfg_member_is_due(order[i]))
            return order[i];
    return NULL;
}

static const struct dfg_member *first_with(const struct dfg_cluster *cluster,
                                           enum dfg_reason reason)
{
    DFG_EACH_MEMBER (member, cluster)
        if (member->record.reason == reason)
            return member;
    return NULL;
}

/* A member that we cannot see might be due, so that is no reason to call it a day. */
static bool has_work(const struct situation *now)
{
    return now->next || now->to_compact || now->to_refresh || dfg_cluster_nospace(now->cluster) ||
           first_with(now->cluster, DFG_UNHEALTHY) || first_with(now->cluster, DFG_MEMBER_GONE);
}

static struct dfg_step check_rule(const struct situation *now)
{
    const struct dfg_member *unknown = first_with(now->cluster, DFG_QUOTA_UNKNOWN);
    const struct dfg_member *failed = first_with(now->cluster, DFG_RULE_FAILED);

    if (dfg_cluster_full(now->cluster))
        return undecided;
    if (unknown) {
        dfg_fail(now->why, DEFRAG_EDEFERRED,
                 "--defrag-rule needs the quota, and %s does not tell it", unknown->name);
        dfg_hint(now->why, "Give it with --etcd-storage-quota-bytes. etcd's default is 2Gi.");
        return stop_for(DFG_QUOTA_UNKNOWN);
    }
    if (failed) {
        dfg_fail(now->why, DEFRAG_EFAILED, "--defrag-rule divides by zero with the sizes of %s",
                 failed->name);
        return stop_for(DFG_RULE_FAILED);
    }
    return undecided;
}

static struct dfg_step check_continuity(const struct situation *now)
{
    const struct dfg_member *shrunk = dfg_cluster_find(now->cluster, now->progress->shrunk);
    enum dfg_reason reason = DFG_QUEUED;

    if (now->cluster->membership_changed) {
        reason = DFG_MEMBERSHIP_CHANGED;
        dfg_fail(now->why, DEFRAG_EDEFERRED, "the membership changed during the sweep");
    } else if (now->progress->lock_lost) {
        reason = DFG_LOCK_LOST;
        dfg_fail(now->why, DEFRAG_EDEFERRED, "we lost the lock%s%s",
                 now->cluster->lock.present ? " to " : "", now->cluster->lock.holder);
    } else if (shrunk) {
        dfg_fail(now->why, DEFRAG_EDEFERRED,
                 "the file of %s shrank while we watched, so another runner is at work",
                 shrunk->name);
    } else {
        return undecided;
    }
    dfg_hint(now->why, "Once things have settled, finish with:");
    dfg_suggest(now->why, now->options, "run");
    return stop_for(reason);
}

static struct dfg_step check_local_rescue(const struct situation *now)
{
    if (!now->options->local || !now->options->lock || !dfg_cluster_full(now->cluster))
        return undecided;
    dfg_fail(now->why, dfg_cluster_nospace(now->cluster) ? DEFRAG_ENOSPACE : DEFRAG_EDEFERRED,
             "the cluster is full (NOSPACE), so --local cannot take the lock that keeps the nodes "
             "apart");
    dfg_hint(now->why, "Run this by hand on one node at a time. Each disarms its own alarm:");
    dfg_suggest(now->why, now->options, "run --lock=false");
    return stop_for(DFG_STILL_NOSPACE);
}

/* No history is discarded for a sweep that could not follow. */
static struct dfg_step check_admissible(const struct situation *now)
{
    if (!now->next && !now->to_compact)
        return undecided;
    DFG_EACH_MEMBER (member, now->cluster) {
        struct dfg_release release = dfg_release_of(member->seen.version);

        if (!release.unsafe || now->options->allow_unsafe_version || !member->seen.answered ||
            !(now->to_compact || dfg_member_is_due(member)))
            continue;
        dfg_fail(now->why, DEFRAG_EDEFERRED, "%s runs etcd %s, which %s", member->name,
                 member->seen.version, release.bug);
        dfg_hint(now->why, "Upgrade to %s or later. Or take a snapshot, and accept the risk with:",
                 release.fixed_in);
        dfg_suggest(now->why, now->options, "run --allow-unsafe-version");
        return stop_for(DFG_UNSAFE_VERSION);
    }
    return undecided;
}

static struct dfg_step check_numbers(const struct situation *now)
{
    bool needs_a_spare = now->next || now->to_compact;
    enum dfg_reason reason =
        needs_a_spare ? dfg_check_numbers(now->cluster, now->options, now->why) : DFG_NO_REASON;

    return stop_for(reason);
}

static bool is_locked_out(const struct situation *now)
{
    const struct dfg_marker *lock = &now->cluster->lock;

    return lock->present && (!lock->lease || lock->lease != now->progress->lease);
}

static struct dfg_step check_lock(const struct situation *now)
{
    const struct dfg_marker *lock = &now->cluster->lock;

    if (!is_locked_out(now))
        return undecided;
    dfg_fail(now->why, DEFRAG_EDEFERRED, "another runner holds the lock: %s", lock->holder);
    if (lock->lease)
        dfg_hint(now->why, "Let it finish. If it has died, its lock lapses within 60s.");
    else
        dfg_hint(now->why, "This lock never lapses. If it is stale: etcdctl del " DFG_LOCK_KEY);
    return wait_for(DFG_QUEUED);
}

/* The member that an inflight key names is well again, or gone. Without a name, all must be well.
 */
static bool inflight_is_over(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster) {
        bool named =
            cluster->inflight.member ? member->id == cluster->inflight.member : !member->learner;

        if (named && member->seen.health != DFG_HEALTHY)
            return false;
    }
    return true;
}

static struct dfg_step authorise(const struct situation *now)
{
    return now->progress->authorised ? undecided : take(DFG_STEP_AUTHORISE);
}

static struct dfg_step clear_inflight(const struct situation *now)
{
    if (!now->cluster->inflight.present || is_locked_out(now) || !inflight_is_over(now->cluster))
        return undecided;
    return take(now->progress->authorised ? DFG_STEP_CLEAR_INFLIGHT : DFG_STEP_AUTHORISE);
}

static struct dfg_step check_inflight(const struct situation *now)
{
    const struct dfg_marker *inflight = &now->cluster->inflight;
    const struct dfg_member *member = dfg_cluster_find(now->cluster, inflight->member);

    if (!inflight->present)
        return undecided;
    dfg_fail(now->why, DEFRAG_EDEFERRED,
             "a defragmentation of %s may still be in flight, started by %s",
             member ? member->name : "some member", inflight->holder);
    if (member && member->remote)
        dfg_hint(now->why, "The next run on the node of %s settles that.", member->name);
    else
        dfg_hint(now->why, "Try again once it is healthy. A running backup can hold it frozen.");
    return wait_for(DFG_QUEUED);
}

static struct dfg_step gate(const struct situation *now)
{
    return wait_for(dfg_check_health(now->cluster, now->options, now->why));
}

/* The gate can pass with --min-available although the very member that we were sent for is ill. */
static struct dfg_step check_target(const struct situation *now)
{
    DFG_EACH_MEMBER (member, now->cluster) {
        if (member->record.outcome == DFG_PENDING && member->record.reason == DFG_UNHEALTHY) {
            dfg_fail(now->why, DEFRAG_EDEFERRED, "%s is %s: %s", member->name,
                     dfg_health_name(member->seen.health), member->seen.problem);
            dfg_hint(now->why, "Try again once it is healthy.");
            return wait_for(DFG_CLUSTER_NOT_HEALTHY);
        }
    }
    return undecided;
}

static struct dfg_step check_deadline(const struct situation *now)
{
    if (now->progress->elapsed_ms < now->options->deadline || !(now->next || now->to_compact))
        return undecided;
    dfg_fail(now->why, DEFRAG_EDEFERRED, "--deadline (%s) has passed with work left",
             DFG_TIME(now->options->deadline));
    dfg_hint(now->why, "Finish with:");
    dfg_suggest(now->why, now->options, "run");
    return stop_for(DFG_DEADLINE_EXCEEDED);
}

static struct dfg_step exclude_others(const struct situation *now)
{
    const struct dfg_progress *progress = now->progress;

    if (now->options->lock && !progress->lease && !dfg_cluster_full(now->cluster))
        return take(DFG_STEP_LOCK);
    if (now->options->lock && !progress->lease && !progress->looked_twice)
        return take(DFG_STEP_LOOK_TWICE);
    return progress->announced ? undecided : take(DFG_STEP_ANNOUNCE);
}

static struct dfg_step prepare(const struct situation *now)
{
    if (now->to_compact) {
        struct dfg_step step = exclude_others(now);
        return step.kind != undecided.kind ? step : take(DFG_STEP_COMPACT);
    }
    return now->to_refresh ? take(DFG_STEP_REFRESH) : undecided;
}

static struct dfg_step disarm(const struct situation *now)
{
    const struct dfg_cluster *cluster = now->cluster;

    if (now->progress->disarmed || !now->options->auto_disalarm ||
        dfg_first_without_room(cluster, now->options))
        return undecided;
    for (size_t i = 0; i < cluster->alarm_count; i++)
        if (dfg_may_disarm(cluster, &cluster->alarms[i]))
            return take(DFG_STEP_DISARM);
    return undecided;
}

static struct dfg_step check_pause(const struct situation *now)
{
    const struct dfg_forecast *forecast = &now->next->record.forecast;

    if (now->options->max_pause == DFG_UNKNOWN || forecast->pause_ms <= now->options->max_pause)
        return undecided;
    dfg_fail(now->why, DEFRAG_EDEFERRED,
             "%s would be frozen for about %s, going by %s, and --max-pause is %s", now->next->name,
             DFG_TIME(forecast->pause_ms), dfg_basis_words(forecast->basis),
             DFG_TIME(now->options->max_pause));
    dfg_hint(now->why, "Raise --max-pause at a quiet time, or shrink the live data first.");
    return stop_for(DFG_PAUSE_TOO_LONG);
}

static struct dfg_step rest(const struct situation *now)
{
    return now->progress->rest_ms > 0 ? take(DFG_STEP_REST) : undecided;
}

static int merit(const struct dfg_cluster *cluster, const struct dfg_member *member)
{
    if (member->learner || member->id == cluster->leader || !member->started)
        return 0;
    if (member->seen.health < DFG_CONNECTED)
        return member->remote && cluster->peers_unknown;
    return member->record.outcome == DFG_DEFRAGMENTED ? 3 : 2;
}

static struct dfg_step hand_over(const struct situation *now)
{
    const struct dfg_cluster *cluster = now->cluster;
    const struct dfg_member *order[DFG_MAX_MEMBERS];
    const struct dfg_member *best = now->next;

    if (now->next->id != cluster->leader || !now->options->move_leader ||
        dfg_cluster_voters(cluster) == 1)
        return undecided;
    if (now->progress->handovers == MAX_HANDOVERS) {
        dfg_fail(now->why, DEFRAG_EFAILED, "%s is the leader again after %d handovers", best->name,
                 MAX_HANDOVERS);
        dfg_hint(now->why, "Find out what keeps moving the leadership, then try again.");
        return (struct dfg_step){ DFG_STEP_STOP, DFG_HANDOVER_FAILED, best, NULL };
    }
    dfg_cluster_order(order, cluster);
    for (size_t i = 0; i < cluster->count; i++)
        if (merit(cluster, order[i]) > merit(cluster, best))
            best = order[i];
    if (best != now->next)
        return (struct dfg_step){ DFG_STEP_HAND_OVER, DFG_NO_REASON, now->next, best };
    dfg_fail(now->why, DEFRAG_EDEFERRED, "no healthy member could take over from the leader, %s",
             best->name);
    return wait_for(DFG_CLUSTER_NOT_HEALTHY);
}

typedef struct dfg_step stage(const struct situation *now);

static struct dfg_step first_decision(stage *const *stages, const struct situation *now)
{
    struct dfg_step step = undecided;

    while (*stages && step.kind == undecided.kind)
        step = (*stages++)(now);
    return step;
}

struct dfg_step dfg_next_step(const struct dfg_cluster *cluster,
                              const struct dfg_progress *progress,
                              const struct defrag_options *options, struct defrag_error *why)
{
    static stage *const when_idle[] = { check_rule, clear_inflight, NULL };
    static stage *const for_the_cluster[] = {
        check_continuity,
        check_rule,
        check_local_rescue,
        check_numbers,
        check_admissible,
        check_deadline,
        check_lock,
        clear_inflight,
        check_inflight,
        gate,
        check_target,
        authorise,
        prepare,
        disarm,
        NULL,
    };
    static stage *const for_the_member[] = { check_pause, rest, exclude_others, hand_over, NULL };
    const struct situation now = {
        .cluster = cluster,
        .progress = progress,
        .options = options,
        .why = why,
        .next = first_due(cluster),
        .to_compact = options->compaction && !progress->compacted &&
                      (cluster->revision == 0 || dfg_compaction_target(cluster, options) > 1),
        .to_refresh =
            !progress->refreshed && (progress->compacted || dfg_sizes_in_doubt(cluster, options)),
    };

    if (dfg_check_alarms(cluster, why))
        return stop_for(DFG_CORRUPT);

    struct dfg_step step = first_decision(has_work(&now) ? for_the_cluster : when_idle, &now);
    if (step.kind != undecided.kind || !now.next)
        return step;
    step = first_decision(for_the_member, &now);
    if (step.kind != undecided.kind)
        return step;
    return (struct dfg_step){ DFG_STEP_DEFRAGMENT, DFG_NO_REASON, now.next, NULL };
}
