#include "core/step.h"

#include "core/checks.h"
#include "core/drain.h"
#include "core/health.h"
#include "core/order.h"

#define DEFAULT_KEPT_REVISIONS 1000
#define MAX_HANDOVERS 3
#define REST_ABOVE (2 * DFG_SECOND)
#define LONGEST_REST (30 * DFG_SECOND)

static struct dfg_step take(enum dfg_step_kind kind)
{
    return (struct dfg_step){ .kind = kind };
}

int64_t dfg_compaction_target(const struct dfg_cluster *cluster,
                              const struct defrag_options *options)
{
    /* Revisions stand still under NOSPACE: the last ones hold what was just deleted. */
    int64_t usual = dfg_cluster_nospace(cluster) ? 0 : DEFAULT_KEPT_REVISIONS;
    int64_t kept =
        options->sweep.keep_revisions != DFG_UNKNOWN ? options->sweep.keep_revisions : usual;
    int64_t target = cluster->revision - kept;

    return options->sweep.compact_at_most && target > options->sweep.compact_at_most
               ? options->sweep.compact_at_most
               : target;
}

bool dfg_may_disarm(const struct dfg_cluster *cluster, const struct dfg_alarm *alarm)
{
    const struct dfg_member *member = dfg_cluster_find(cluster, alarm->member);

    return !alarm->corrupt && !(member && member->remote);
}

int64_t dfg_rest_after(int64_t pause_ms, const struct dfg_cluster *cluster,
                       const struct defrag_options *options)
{
    if (options->sweep.wait_between_defrags != DFG_UNKNOWN)
        return options->sweep.wait_between_defrags;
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

/* The member that an earlier run may have left drained, if this run has a hook to put it back. */
static const struct dfg_member *left_drained(const struct dfg_situation *now)
{
    return dfg_has_after_hook(&now->options->sweep.hooks) && !now->progress->drained
               ? dfg_marked_as_drained(now->cluster)
               : NULL;
}

static bool has_member_to_restore(const struct dfg_situation *now)
{
    const struct dfg_member *member = left_drained(now);

    return member && now->progress->calls_hooks && !dfg_is_out_of_scope(member);
}

/* A member that we cannot see might be due, so that is no reason to call it a day. */
static bool has_work(const struct dfg_situation *now)
{
    return has_member_to_restore(now) || now->next || now->to_compact || now->to_refresh ||
           dfg_cluster_nospace(now->cluster) || dfg_first_with(now->cluster, DFG_UNHEALTHY) ||
           dfg_first_with(now->cluster, DFG_MEMBER_GONE);
}

/* The member that an inflight key names is well again, or gone. Without a name, all must be well.
 */
static bool inflight_is_over(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster) {
        bool named =
            cluster->inflight.member ? member->id == cluster->inflight.member : !member->learner;

        if (named && member->seen.health != DEFRAG_HEALTHY)
            return false;
    }
    return true;
}

static struct dfg_step authorise(const struct dfg_situation *now)
{
    return now->progress->authorised ? DFG_UNDECIDED : take(DFG_STEP_AUTHORISE);
}

static struct dfg_step clear_inflight(const struct dfg_situation *now)
{
    if (!now->cluster->inflight.present || dfg_is_locked_out(now) ||
        !inflight_is_over(now->cluster))
        return DFG_UNDECIDED;
    if (dfg_is_too_late(now))
        return dfg_stop_at_deadline(now);
    return take(now->progress->authorised ? DFG_STEP_CLEAR_INFLIGHT : DFG_STEP_AUTHORISE);
}

static struct dfg_step exclude_others(const struct dfg_situation *now)
{
    const struct dfg_progress *progress = now->progress;

    if (now->options->sweep.lock && !progress->lease && !dfg_cluster_full(now->cluster))
        return take(DFG_STEP_LOCK);
    if (now->options->sweep.lock && !progress->lease && !progress->probed_twice)
        return take(DFG_STEP_PROBE_TWICE);
    return progress->caller_agreed ? DFG_UNDECIDED : take(DFG_STEP_ASK_CALLER);
}

/* No member is drained while another may still be. */
static struct dfg_step restore_member(const struct dfg_situation *now)
{
    const struct dfg_member *member = left_drained(now);

    if (has_member_to_restore(now)) {
        struct dfg_step step = exclude_others(now);

        return step.kind != DFG_STEP_DONE
                   ? step
                   : (struct dfg_step){ .kind = DFG_STEP_RESTORE_MEMBER, .member = member };
    }
    if (!member || !now->next || !dfg_is_out_of_scope(member))
        return DFG_UNDECIDED;
    dfg_fail(now->why, DEFRAG_EDEFERRED, "%s may still be drained, and this run may not touch it",
             member->name);
    dfg_hint(now->why, "The next run with these hooks that includes %s puts it back.",
             member->name);
    return (struct dfg_step){ .kind = DFG_STEP_STOP, .reason = DFG_QUEUED };
}

static struct dfg_step before_member(const struct dfg_situation *now)
{
    if (!now->progress->calls_hooks || now->progress->drained)
        return DFG_UNDECIDED;
    if (now->progress->drains < DFG_MAX_DRAINS)
        return (struct dfg_step){ .kind = DFG_STEP_BEFORE_MEMBER, .member = now->next };
    dfg_fail(now->why, DEFRAG_EDEFERRED,
             "the cluster failed its checks after each of %d calls of the hook before a member",
             DFG_MAX_DRAINS);
    dfg_hint(now->why, "Make sure that the hook does not cut this runner off from %s.",
             now->next->name);
    return (struct dfg_step){ .kind = DFG_STEP_STOP, .reason = DFG_CLUSTER_NOT_HEALTHY };
}

/* Replaces the step that was planned while a member is drained. A member that is not about to be
 * defragmented goes back at once, since the cluster may need it. A run that stops puts it back on
 * its way out. */
static struct dfg_step after_member(const struct dfg_situation *now, struct dfg_step planned)
{
    const struct dfg_member *member = dfg_cluster_find(now->cluster, now->progress->drained);

    if (planned.kind == DFG_STEP_STOP)
        return planned;
    if (member == now->next && planned.kind != DFG_STEP_WAIT)
        return planned;
    if (member->record.outcome != DEFRAG_DEFRAGMENTED || member->seen.health == DEFRAG_HEALTHY ||
        !dfg_has_after_hook(&now->options->sweep.hooks))
        return take(DFG_STEP_AFTER_MEMBER);
    dfg_fail(now->why, DEFRAG_EDEFERRED, "%s is %s after its defragmentation: %s", member->name,
             dfg_health_name(member->seen.health), member->seen.problem);
    return (struct dfg_step){ .kind = DFG_STEP_WAIT, .reason = DFG_CLUSTER_NOT_HEALTHY };
}

/* A compaction shortens a pause that is forecast from the size in use, but no other. */
static struct dfg_step compact(const struct dfg_situation *now)
{
    struct dfg_step step = DFG_UNDECIDED;

    if (!now->to_compact)
        return step;
    if (now->next && now->next->record.forecast.basis != DEFRAG_BASIS_DEFAULT_RATE)
        step = dfg_check_max_pause(now);
    if (step.kind == DFG_STEP_DONE)
        step = exclude_others(now);
    return step.kind != DFG_STEP_DONE ? step : take(DFG_STEP_COMPACT);
}

static struct dfg_step refresh(const struct dfg_situation *now)
{
    return now->to_refresh ? take(DFG_STEP_REFRESH) : DFG_UNDECIDED;
}

static struct dfg_step disarm(const struct dfg_situation *now)
{
    const struct dfg_cluster *cluster = now->cluster;

    if (now->progress->disarmed || !now->options->sweep.auto_disalarm ||
        dfg_first_without_room(cluster, now->options))
        return DFG_UNDECIDED;
    for (size_t i = 0; i < cluster->alarm_count; i++)
        if (dfg_may_disarm(cluster, &cluster->alarms[i]))
            return take(DFG_STEP_DISARM);
    return DFG_UNDECIDED;
}

static struct dfg_step rest(const struct dfg_situation *now)
{
    return now->progress->rest_ms > 0 ? take(DFG_STEP_REST) : DFG_UNDECIDED;
}

static int merit(const struct dfg_cluster *cluster, const struct dfg_member *member)
{
    if (member->learner || member->id == cluster->leader || !member->started)
        return 0;
    if (member->seen.health < DEFRAG_CONNECTED)
        return member->remote && cluster->peers_unknown;
    return member->record.outcome == DEFRAG_DEFRAGMENTED ? 3 : 2;
}

static struct dfg_step hand_over(const struct dfg_situation *now)
{
    const struct dfg_cluster *cluster = now->cluster;
    const struct dfg_member *order[DFG_MAX_MEMBERS];
    const struct dfg_member *best = now->next;

    if (now->next->id != cluster->leader || !now->options->sweep.move_leader ||
        dfg_cluster_voters(cluster) == 1)
        return DFG_UNDECIDED;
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
    return (struct dfg_step){ .kind = DFG_STEP_WAIT, .reason = DFG_CLUSTER_NOT_HEALTHY };
}

static struct dfg_step first_decision(dfg_stage *const *stages, const struct dfg_situation *now)
{
    struct dfg_step step = DFG_UNDECIDED;

    while (*stages && step.kind == DFG_STEP_DONE)
        step = (*stages++)(now);
    return step;
}

struct dfg_step dfg_next_step(const struct dfg_cluster *cluster,
                              const struct dfg_progress *progress,
                              const struct defrag_options *options, struct defrag_error *why)
{
    static dfg_stage *const when_idle[] = { dfg_check_rule_applies, dfg_check_room_for_lock,
                                            clear_inflight, NULL };
    static dfg_stage *const for_the_cluster[] = {
        dfg_check_undisturbed,
        dfg_check_local_can_lock,
        dfg_check_spare_member,
        dfg_check_versions,
        dfg_check_deadline,
        dfg_check_lock,
        clear_inflight,
        dfg_check_inflight,
        dfg_check_gate,
        dfg_check_target_health,
        dfg_unless_sending_snapshot,
        authorise,
        restore_member,
        compact,
        refresh,
        disarm,
        dfg_check_rule_applies,
        dfg_check_room_for_lock,
        NULL, /* Done, unless a member is due. */
    };
    static dfg_stage *const for_the_member[] = { dfg_check_max_pause, rest,          exclude_others,
                                                 hand_over,           before_member, NULL };
    const struct dfg_situation now = {
        .cluster = cluster,
        .progress = progress,
        .options = options,
        .why = why,
        .next = first_due(cluster),
        .to_compact = options->sweep.compaction && !progress->compacted &&
                      (cluster->revision == 0 || dfg_compaction_target(cluster, options) > 1),
        .to_refresh =
            !progress->refreshed && (progress->compacted || dfg_sizes_in_doubt(cluster, options)),
    };

    if (dfg_check_alarms(cluster, why))
        return (struct dfg_step){ .kind = DFG_STEP_STOP, .reason = DFG_CORRUPT };

    struct dfg_step step = first_decision(has_work(&now) ? for_the_cluster : when_idle, &now);
    if (step.kind == DFG_STEP_DONE && now.next)
        step = first_decision(for_the_member, &now);
    if (step.kind == DFG_STEP_DONE && now.next)
        step = (struct dfg_step){ DFG_STEP_DEFRAGMENT, DFG_NO_REASON, now.next, NULL };
    return progress->drained ? after_member(&now, step) : step;
}
