/* The order of the safety rules: lists of stages, of which the first that decides wins. */
#include "core/step.h"

#include "core/cluster.h"
#include "core/gate.h"
#include "core/turn.h"

#define DEFAULT_KEPT_REVISIONS 1000

static struct dfg_step take(enum dfg_step_kind kind)
{
    return (struct dfg_step){ .kind = kind };
}

int64_t dfg_compaction_target(const struct dfg_cluster *cluster,
                              const struct dfg_sweep_settings *settings)
{
    /* Under NOSPACE nothing is written, so the last revisions hold what was just deleted. */
    int64_t usual = dfg_cluster_nospace(cluster) ? 0 : DEFAULT_KEPT_REVISIONS;
    int64_t kept = settings->keep_revisions != DFG_UNKNOWN ? settings->keep_revisions : usual;
    int64_t target = cluster->revision - kept;

    return settings->compact_at_most && target > settings->compact_at_most
               ? settings->compact_at_most
               : target;
}

/* Whether --delete-events has work: only in a cluster that has been read-only since the run began,
 * so that a snapshot holds every Event. */
static bool deletes_events(const struct dfg_cluster *cluster, const struct dfg_progress *progress,
                           const struct dfg_sweep_settings *settings)
{
    return settings->delete_events && !progress->events_deleted && progress->began_read_only &&
           dfg_cluster_nospace(cluster);
}

void dfg_note_compaction(struct dfg_cluster *cluster, struct dfg_progress *progress)
{
    cluster->foretold.as_is = cluster->foretold.as_asked;
    progress->compacted = true;
    progress->refreshed = progress->sizes_fresh = progress->caller_agreed = false;
}

bool dfg_may_disarm(const struct dfg_cluster *cluster, const struct dfg_alarm *alarm)
{
    const struct dfg_member *member = dfg_cluster_find(cluster, alarm->member);

    return !alarm->corrupt && !(member && member->unseen);
}

/* One whose pause would be too long goes last, so that it keeps no other waiting. */
static const struct dfg_member *first_due(const struct dfg_cluster *cluster, int64_t pause_limit)
{
    const struct dfg_member *order[DFG_MAX_MEMBERS];
    const struct dfg_member *too_slow = NULL;

    dfg_cluster_order(order, cluster);
    for (size_t i = 0; i < cluster->count; i++) {
        if (!dfg_member_is_due(order[i]))
            continue;
        if (order[i]->record.forecast.pause_ms <= pause_limit)
            return order[i];
        too_slow = too_slow ? too_slow : order[i];
    }
    return too_slow;
}

/* The member that an earlier run may have left drained, if this run has a hook to put it back. */
static const struct dfg_member *left_drained(const struct dfg_situation *now)
{
    return dfg_has_after_hook(&now->settings->hooks) && !now->progress->drained
               ? dfg_marked_as_drained(now->cluster)
               : NULL;
}

static bool has_member_to_restore(const struct dfg_situation *now)
{
    const struct dfg_member *member = left_drained(now);

    /* A former member needs no hook, but its key must go. */
    return now->cluster->drained.present && dfg_has_after_hook(&now->settings->hooks) &&
           !now->progress->drained && now->progress->calls_hooks &&
           (!member || !dfg_is_out_of_scope(member));
}

/* A member that does not answer counts as work, since it might be due. */
static bool has_work(const struct dfg_situation *now)
{
    return has_member_to_restore(now) || now->next || now->to_compact || now->to_refresh ||
           dfg_cluster_nospace(now->cluster) || dfg_first_with(now->cluster, DFG_UNHEALTHY) ||
           dfg_first_with(now->cluster, DFG_MEMBER_GONE);
}

/* The member that an inflight key names is healthy again, or has been removed. If the key
 * names nobody, every voter must be healthy. */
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
        return dfg_blocked_by(DFG_PAST_DEADLINE, NULL);
    return take(now->progress->authorised ? DFG_STEP_CLEAR_INFLIGHT : DFG_STEP_AUTHORISE);
}

static struct dfg_step ask_caller(const struct dfg_situation *now)
{
    return now->progress->caller_agreed ? DFG_UNDECIDED : take(DFG_STEP_ASK_CALLER);
}

static struct dfg_step exclude_others(const struct dfg_situation *now)
{
    const struct dfg_progress *progress = now->progress;

    if (now->settings->lock && !progress->lease && !dfg_cluster_full(now->cluster))
        return take(DFG_STEP_LOCK);
    if (now->settings->lock && !progress->lease && !progress->probed_twice && !progress->turn.taken)
        return take(DFG_STEP_PROBE_TWICE);
    return ask_caller(now);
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
    return dfg_blocked_by(DFG_DRAINED_OUT_OF_SCOPE, member);
}

/* The hooks of one node are not for the member of another. */
static struct dfg_step before_member(const struct dfg_situation *now)
{
    if (!now->progress->calls_hooks || now->progress->drained || now->next->remote)
        return DFG_UNDECIDED;
    if (now->progress->drains < DFG_MAX_DRAINS)
        return (struct dfg_step){ .kind = DFG_STEP_BEFORE_MEMBER, .member = now->next };
    return dfg_blocked_by(DFG_DRAINS_FAIL, now->next);
}

/* Replaces the step that was planned while a member is drained. A member that is not about to be
 * defragmented goes back at once, since the cluster may need it. A run that stops puts it back on
 * its way out. */
static struct dfg_step after_member(const struct dfg_situation *now, struct dfg_step planned)
{
    const struct dfg_member *member = dfg_cluster_find(now->cluster, now->progress->drained);

    if (planned.kind == DFG_STEP_STOP)
        return planned;
    bool waits =
        planned.kind == DFG_STEP_WAIT || (planned.kind == DFG_STEP_AWAIT_TURN && planned.member);
    /* Clearing the inflight key can take half a minute, and does not need an open gate. */
    if (member == now->next && !waits && planned.kind != DFG_STEP_CLEAR_INFLIGHT)
        return planned;
    if (!member || member->record.outcome != DEFRAG_DEFRAGMENTED ||
        member->seen.health == DEFRAG_HEALTHY || !dfg_puts_members_back(&now->settings->hooks))
        return (struct dfg_step){ .kind = DFG_STEP_AFTER_MEMBER,
                                  .member = planned.member,
                                  .obstacle = planned.obstacle };
    return dfg_blocked_by(DFG_UNHEALTHY_AFTER_PAUSE, member);
}

static struct dfg_step first_decision(dfg_stage *const *stages, const struct dfg_situation *now)
{
    struct dfg_step step = DFG_UNDECIDED;

    while (*stages && step.kind == DFG_STEP_DONE)
        step = (*stages++)(now);
    return step;
}

static struct dfg_step survey(const struct dfg_situation *now)
{
    return now->to_survey ? take(DFG_STEP_SURVEY) : DFG_UNDECIDED;
}

/* It comes before the lock, which a cluster restored from the file would otherwise show. */
static struct dfg_step save_snapshot(const struct dfg_situation *now)
{
    if (!now->settings->snapshot || now->progress->snapshot_saved)
        return DFG_UNDECIDED;
    return now->progress->caller_agreed ? take(DFG_STEP_SNAPSHOT) : ask_caller(now);
}

/* Only the pass over the pages tells Kubernetes' Events from other keys. */
static struct dfg_step check_events_known(const struct dfg_situation *now)
{
    return deletes_events(now->cluster, now->progress, now->settings) &&
                   !now->cluster->foretold.known
               ? dfg_blocked_by(DFG_EVENTS_UNKNOWN, NULL)
               : DFG_UNDECIDED;
}

static struct dfg_step delete_events(const struct dfg_situation *now)
{
    return deletes_events(now->cluster, now->progress, now->settings) ? take(DFG_STEP_DELETE_EVENTS)
                                                                      : DFG_UNDECIDED;
}

/* No history is lost for a rescue that cannot follow. Other forecasts fall with the compaction. */
static struct dfg_step check_foretold_member(const struct dfg_situation *now)
{
    static dfg_stage *const checks[] = { dfg_check_disk, dfg_check_max_pause, NULL };

    return now->next && now->cluster->foretold.known ? first_decision(checks, now) : DFG_UNDECIDED;
}

static struct dfg_step compact(const struct dfg_situation *now)
{
    static dfg_stage *const before[] = { check_events_known, check_foretold_member, save_snapshot,
                                         exclude_others,     delete_events,         NULL };

    if (!now->to_compact)
        return DFG_UNDECIDED;

    struct dfg_step step = first_decision(before, now);
    return step.kind != DFG_STEP_DONE ? step : take(DFG_STEP_COMPACT);
}

static struct dfg_step refresh(const struct dfg_situation *now)
{
    return now->to_refresh ? take(DFG_STEP_REFRESH) : DFG_UNDECIDED;
}

static struct dfg_step disarm(const struct dfg_situation *now)
{
    const struct dfg_cluster *cluster = now->cluster;
    const struct dfg_reviewed *plan = &now->settings->reviewed;

    if (now->progress->disarmed || !now->settings->auto_disalarm ||
        (plan->members && !plan->rescue) || dfg_first_without_room(cluster, now->settings))
        return DFG_UNDECIDED;
    /* Once it is off, runners go by the lock again, which knows of no call that is on its way. */
    struct dfg_step wait = dfg_await_agreement(now);
    for (size_t i = 0; i < cluster->alarm_count; i++)
        if (dfg_may_disarm(cluster, &cluster->alarms[i]))
            return wait.kind != DFG_STEP_DONE ? wait : take(DFG_STEP_DISARM);
    return DFG_UNDECIDED;
}

static struct dfg_step rest(const struct dfg_situation *now)
{
    return now->progress->rest_ms > 0 ? take(DFG_STEP_REST) : DFG_UNDECIDED;
}

static int successor_rank(const struct dfg_cluster *cluster, const struct dfg_member *member)
{
    if (member->learner || member->id == cluster->leader || !member->started)
        return 0;
    if (!dfg_is_available(member))
        return member->unseen && cluster->peers_unknown;
    return member->record.outcome == DEFRAG_DEFRAGMENTED ? 3 : 2;
}

static struct dfg_step hand_over(const struct dfg_situation *now)
{
    const struct dfg_cluster *cluster = now->cluster;
    const struct dfg_member *order[DFG_MAX_MEMBERS];
    const struct dfg_member *best = now->next;

    if (now->next->id != cluster->leader || !now->settings->move_leader ||
        dfg_cluster_voters(cluster) == 1)
        return DFG_UNDECIDED;
    if (now->progress->handovers == DFG_MAX_HANDOVERS)
        return dfg_blocked_by(DFG_LEADER_RETURNS, best);
    dfg_cluster_order(order, cluster);
    for (size_t i = 0; i < cluster->count; i++)
        if (successor_rank(cluster, order[i]) > successor_rank(cluster, best))
            best = order[i];
    if (best != now->next)
        return (
            struct dfg_step){ .kind = DFG_STEP_HAND_OVER, .member = now->next, .successor = best };
    return dfg_blocked_by(DFG_NO_SUCCESSOR, best);
}

static struct dfg_situation situation_of(const struct dfg_cluster *cluster,
                                         const struct dfg_progress *progress,
                                         const struct dfg_sweep_settings *settings)
{
    bool compacts = !progress->compacted && dfg_wants_compaction(cluster, settings);
    /* A guard discards no history on sizes that may be stale. */
    bool unsure =
        compacts && settings->guard_above && !progress->refreshed && !cluster->foretold.known;

    return (struct dfg_situation){
        .cluster = cluster,
        .progress = progress,
        .settings = settings,
        .next = first_due(cluster, dfg_pause_limit(cluster, settings)),
        .to_survey = !progress->surveyed && dfg_wants_contents(cluster, settings),
        .to_compact = compacts && !unsure &&
                      (cluster->revision == 0 || dfg_compaction_target(cluster, settings) > 1),
        .to_refresh = !progress->refreshed && !cluster->foretold.known &&
                      (progress->compacted || unsure || dfg_sizes_in_doubt(cluster, settings)),
    };
}

bool dfg_is_idle(const struct dfg_cluster *cluster, const struct dfg_progress *progress,
                 const struct dfg_sweep_settings *settings)
{
    const struct dfg_situation now = situation_of(cluster, progress, settings);

    return !has_work(&now) && !dfg_cluster_full(cluster) && !cluster->inflight.present &&
           !cluster->drained.present;
}

struct dfg_step dfg_next_step(const struct dfg_cluster *cluster,
                              const struct dfg_progress *progress,
                              const struct dfg_sweep_settings *settings)
{
    static dfg_stage *const when_idle[] = { dfg_check_rule_applies, dfg_check_room_for_lock,
                                            clear_inflight, NULL };
    static dfg_stage *const for_the_cluster[] = {
        dfg_check_undisturbed,
        dfg_check_local_can_lock,
        dfg_check_spare_member,
        dfg_check_versions,
        dfg_check_data_dir,
        dfg_check_deadline,
        dfg_check_lock,
        clear_inflight,
        dfg_check_inflight,
        dfg_check_gate,
        dfg_check_target_health,
        dfg_check_backups,
        authorise,
        restore_member,
        dfg_await_full_peer,
        survey,
        compact,
        refresh,
        disarm,
        dfg_check_rule_applies,
        dfg_check_room_for_lock,
        NULL, /* Done, unless a member is due. */
    };
    static dfg_stage *const for_the_member[] = {
        dfg_check_disk, dfg_check_max_pause, dfg_await_own_turn, rest, save_snapshot,
        exclude_others, hand_over,           before_member,      NULL,
    };
    const struct dfg_situation now = situation_of(cluster, progress, settings);

    if (dfg_cluster_corrupt(cluster))
        return dfg_blocked_by(DFG_CORRUPT_ALARM, NULL);

    struct dfg_step step = first_decision(has_work(&now) ? for_the_cluster : when_idle, &now);
    if (step.kind == DFG_STEP_DONE && now.next)
        step = first_decision(for_the_member, &now);
    if (step.kind == DFG_STEP_DONE && now.next)
        step = (struct dfg_step){ .kind = DFG_STEP_DEFRAGMENT, .member = now.next };
    return progress->drained ? after_member(&now, step) : step;
}

/* Decides whether a hold can be put in place, or released. */

const struct dfg_member *dfg_member_in_pause(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster) {
        bool named = cluster->inflight.present && cluster->inflight.member == member->id;

        if (member->seen.health == DEFRAG_FROZEN ||
            (named && !member->unseen && member->seen.health != DEFRAG_HEALTHY))
            return member;
    }
    return NULL;
}

/* An unhealthy member is no obstacle: it may be the very thing that the hold is for. */
enum dfg_hold_step dfg_next_step_to_hold(const struct dfg_cluster *cluster, int64_t until)
{
    const struct dfg_marker *lock = &cluster->lock;

    if (!cluster->markers_known || (lock->hold_until && !lock->hold_measured))
        return DFG_HOLD_KEYS_UNREAD;
    if (lock->hold_until >= until)
        return DFG_HOLD_OUTLASTED;
    if (dfg_cluster_full(cluster))
        return DFG_HOLD_NO_ROOM;
    if (lock->present && !lock->hold_until)
        return DFG_HOLD_BEHIND_SWEEP;
    return dfg_member_in_pause(cluster) ? DFG_HOLD_BEHIND_PAUSE : DFG_HOLD_WRITE;
}

enum dfg_hold_step dfg_next_step_to_release(const struct dfg_cluster *cluster)
{
    if (!cluster->markers_known)
        return DFG_HOLD_KEYS_UNREAD;
    return cluster->lock.hold_until ? DFG_HOLD_DELETE : DFG_HOLD_NONE_TO_RELEASE;
}
