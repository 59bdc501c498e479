#include "core/checks.h"

#include "core/etcd_version.h"
#include "core/forecast.h"
#include "core/health.h"

static struct dfg_step stop_for(enum dfg_reason reason)
{
    return reason ? (struct dfg_step){ .kind = DFG_STEP_STOP, .reason = reason } : DFG_UNDECIDED;
}

static struct dfg_step wait_for(enum dfg_reason reason)
{
    return reason ? (struct dfg_step){ .kind = DFG_STEP_WAIT, .reason = reason } : DFG_UNDECIDED;
}

const struct dfg_member *dfg_first_with(const struct dfg_cluster *cluster, enum dfg_reason reason)
{
    DFG_EACH_MEMBER (member, cluster)
        if (member->record.reason == reason)
            return member;
    return NULL;
}

struct dfg_step dfg_check_rule_applies(const struct dfg_situation *now)
{
    const struct dfg_member *unknown = dfg_first_with(now->cluster, DFG_QUOTA_UNKNOWN);
    const struct dfg_member *failed = dfg_first_with(now->cluster, DFG_RULE_FAILED);

    if (now->next || dfg_cluster_full(now->cluster))
        return DFG_UNDECIDED;
    if (unknown) {
        dfg_fail(now->why, DEFRAG_EDEFERRED,
                 "the rule needs the quota, which is unknown: %s does not tell it", unknown->name);
        dfg_hint(now->why, "Give it with --etcd-storage-quota-bytes. etcd's default is 2Gi.");
        return stop_for(DFG_QUOTA_UNKNOWN);
    }
    if (failed) {
        dfg_fail(now->why, DEFRAG_EFAILED, "--defrag-rule divides by zero with the sizes of %s",
                 failed->name);
        return stop_for(DFG_RULE_FAILED);
    }
    return DFG_UNDECIDED;
}

void dfg_hint_at_learner(struct defrag_error *why, const struct dfg_member *learner)
{
    dfg_hint(why, "Stop the learner and run `etcdutl defrag` on it, or `etcdctl member remove %s`.",
             learner->id_text);
}

static const struct dfg_member *first_at_quota(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster)
        if (dfg_member_at_quota(member))
            return member;
    return NULL;
}

/* Under NOSPACE, the alarm that stays on is the greater news. */
struct dfg_step dfg_check_room_for_lock(const struct dfg_situation *now)
{
    const struct dfg_member *waiting = dfg_first_with(now->cluster, DFG_NEEDS_LOCK);
    const struct dfg_member *full = first_at_quota(now->cluster);

    if (now->next || !waiting || !full || dfg_cluster_nospace(now->cluster))
        return DFG_UNDECIDED;
    dfg_fail(now->why, DEFRAG_EDEFERRED,
             "%s is due, but taking the lock could raise NOSPACE: %s is at its quota (%s of %s)",
             waiting->name, full->name, DFG_SIZE(full->seen.db_size), DFG_SIZE(full->quota));
    if (full->learner)
        dfg_hint_at_learner(now->why, full);
    else if (full->record.reason == DFG_NOT_SELECTED)
        dfg_hint(now->why, "Add --member=%s.", full->id_text);
    else
        dfg_hint(now->why, "Make room on it first: `status --prefixes` shows what fills it.");
    dfg_hint(now->why, "Or, if no other runner is at work, do without the lock:");
    dfg_suggest(now->why, now->options, "run --lock=false");
    return stop_for(DFG_NEEDS_LOCK);
}

struct dfg_step dfg_check_undisturbed(const struct dfg_situation *now)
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
        return DFG_UNDECIDED;
    }
    dfg_hint(now->why, "Once things have settled, finish with:");
    dfg_suggest(now->why, now->options, "run");
    return stop_for(reason);
}

struct dfg_step dfg_check_local_can_lock(const struct dfg_situation *now)
{
    if (!now->options->sweep.local || !now->options->sweep.lock || !dfg_cluster_full(now->cluster))
        return DFG_UNDECIDED;
    dfg_fail(now->why, dfg_cluster_nospace(now->cluster) ? DEFRAG_ENOSPACE : DEFRAG_EDEFERRED,
             "the cluster is full (NOSPACE), so --local cannot take the lock that keeps the nodes "
             "apart");
    dfg_hint(now->why, "Run this by hand on one node at a time. Each disarms its own alarm:");
    dfg_suggest(now->why, now->options, "run --lock=false");
    return stop_for(DFG_STILL_NOSPACE);
}

/* No history is discarded for a sweep that could not follow. */
struct dfg_step dfg_check_versions(const struct dfg_situation *now)
{
    if (!now->next && !now->to_compact)
        return DFG_UNDECIDED;
    DFG_EACH_MEMBER (member, now->cluster) {
        struct dfg_etcd_version release = dfg_etcd_version_of(member->seen.version);

        if (!release.unsafe || now->options->sweep.allow_unsafe_version || !member->seen.answered ||
            !(now->to_compact || dfg_member_is_due(member)))
            continue;
        dfg_fail(now->why, DEFRAG_EDEFERRED, "%s runs etcd %s, which %s", member->name,
                 member->seen.version, release.bug);
        dfg_hint(now->why,
                 "Upgrade to %s. Or take a snapshot, and accept the risk with:", release.fixed_in);
        dfg_suggest(now->why, now->options, "run --allow-unsafe-version");
        return stop_for(DFG_UNSAFE_VERSION);
    }
    return DFG_UNDECIDED;
}

struct dfg_step dfg_check_spare_member(const struct dfg_situation *now)
{
    bool needs_a_spare = now->next || now->to_compact;
    enum dfg_reason reason =
        needs_a_spare ? dfg_check_numbers(now->cluster, now->options, now->why) : DFG_NO_REASON;

    return stop_for(reason);
}

bool dfg_is_locked_out(const struct dfg_situation *now)
{
    const struct dfg_marker *lock = &now->cluster->lock;

    return lock->present && (!lock->lease || lock->lease != now->progress->lease);
}

struct dfg_step dfg_check_lock(const struct dfg_situation *now)
{
    const struct dfg_marker *lock = &now->cluster->lock;

    if (!dfg_is_locked_out(now))
        return DFG_UNDECIDED;
    dfg_fail(now->why, DEFRAG_EDEFERRED, "another runner holds the lock: %s", lock->holder);
    if (lock->lease)
        dfg_hint(now->why, "Let it finish. If it has died, its lock lapses within 60s.");
    else
        dfg_hint(now->why, "This lock never lapses. If it is stale: etcdctl del " DFG_LOCK_KEY);
    return wait_for(DFG_QUEUED);
}

struct dfg_step dfg_check_inflight(const struct dfg_situation *now)
{
    const struct dfg_marker *inflight = &now->cluster->inflight;
    const struct dfg_member *member = dfg_cluster_find(now->cluster, inflight->member);

    if (!inflight->present)
        return DFG_UNDECIDED;
    dfg_fail(now->why, DEFRAG_EDEFERRED,
             "a defragmentation of %s may still be in flight, started by %s",
             member ? member->name : "some member", inflight->holder);
    if (member && member->remote)
        dfg_hint(now->why, "The next run on the node of %s settles that.", member->name);
    else
        dfg_hint(now->why, "Try again once it is healthy. A running backup can hold it frozen.");
    return wait_for(DFG_QUEUED);
}

struct dfg_step dfg_check_gate(const struct dfg_situation *now)
{
    return wait_for(dfg_check_health(now->cluster, now->options, now->why));
}

/* The gate can pass with --min-available although the very member that we were sent for is ill. */
struct dfg_step dfg_check_target_health(const struct dfg_situation *now)
{
    DFG_EACH_MEMBER (member, now->cluster) {
        if (member->record.outcome == DEFRAG_PENDING && member->record.reason == DFG_UNHEALTHY) {
            dfg_fail(now->why, DEFRAG_EDEFERRED, "%s is %s: %s", member->name,
                     dfg_health_name(member->seen.health), member->seen.problem);
            dfg_hint(now->why, "Try again once it is healthy.");
            return wait_for(DFG_CLUSTER_NOT_HEALTHY);
        }
    }
    return DFG_UNDECIDED;
}

/* Any member that is due counts, so that we begin no sweep that would stop halfway. */
struct dfg_step dfg_unless_sending_snapshot(const struct dfg_situation *now)
{
    DFG_EACH_MEMBER (member, now->cluster) {
        if (!dfg_member_is_due(member) || !member->seen.sending_snapshot)
            continue;
        dfg_fail(now->why, DEFRAG_EDEFERRED,
                 "%s is sending a snapshot, as for a backup, and would stay frozen until that ends",
                 member->name);
        dfg_hint(now->why, "Let the backup finish, or end it if it has stalled. Then:");
        dfg_suggest(now->why, now->options, "run");
        return wait_for(DFG_SNAPSHOT_RUNNING);
    }
    return DFG_UNDECIDED;
}

bool dfg_is_too_late(const struct dfg_situation *now)
{
    return now->progress->elapsed_ms >= now->options->sweep.deadline;
}

struct dfg_step dfg_stop_at_deadline(const struct dfg_situation *now)
{
    dfg_fail(now->why, DEFRAG_EDEFERRED, "--deadline (%s) has passed with work left",
             DFG_TIME(now->options->sweep.deadline));
    dfg_hint(now->why, "Finish with:");
    dfg_suggest(now->why, now->options, "run");
    return stop_for(DFG_DEADLINE_EXCEEDED);
}

struct dfg_step dfg_check_deadline(const struct dfg_situation *now)
{
    return dfg_is_too_late(now) && (now->next || now->to_compact) ? dfg_stop_at_deadline(now)
                                                                  : DFG_UNDECIDED;
}

struct dfg_step dfg_check_max_pause(const struct dfg_situation *now)
{
    const struct dfg_forecast *forecast = &now->next->record.forecast;

    if (now->options->sweep.max_pause == DFG_UNKNOWN ||
        forecast->pause_ms <= now->options->sweep.max_pause)
        return DFG_UNDECIDED;
    dfg_fail(now->why, DEFRAG_EDEFERRED,
             "%s would be frozen for about %s, going by %s, and --max-pause is %s", now->next->name,
             DFG_TIME(forecast->pause_ms), dfg_basis_words(forecast->basis),
             DFG_TIME(now->options->sweep.max_pause));
    dfg_hint(now->why, "Raise --max-pause at a quiet time, or shrink the live data first.");
    return stop_for(DFG_PAUSE_TOO_LONG);
}
