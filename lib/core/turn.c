/* Under --local, one runner on each node: whose turn it is.
 *
 * With the lock, the order is a courtesy. A runner waits for each due member before its own, and
 * then goes ahead.
 *
 * A full cluster has no lock, so a runner that went ahead could start just as the late one does.
 * There the turn belongs to the first member without room, and is never passed over: a guard that
 * has waited in vain defragments that very member. Whoever calls, the call then goes to one member.
 * Once the turn has moved on, calls that were decided before get time to arrive and be seen. */
#include "core/turn.h"

#include "core/cluster.h"
#include "core/gate.h"

/* A call is sent while its probe is good, and gets a second to arrive. */
#define AGREED_AFTER (DFG_PROBE_GOOD_FOR + DFG_SECOND)

static bool is_voter(const struct dfg_member *member)
{
    return !member->learner && !member->gone;
}

bool dfg_sees_every_voter(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster)
        if (is_voter(member) && (member->seen.health == DEFRAG_CONNECTED ||
                                 (member->seen.answered && member->quota == DFG_UNKNOWN)))
            return false;
    return !cluster->peers_unknown;
}

static bool takes_turns(const struct dfg_cluster *cluster,
                        const struct dfg_sweep_settings *settings)
{
    return settings->local && settings->lock && dfg_cluster_voters(cluster) > 1;
}

static bool all_voters_healthy(const struct dfg_cluster *cluster)
{
    return dfg_sees_every_voter(cluster) && !dfg_check_health(cluster, DFG_UNKNOWN).obstacle;
}

static const struct dfg_member *own_member(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster)
        if (!member->remote)
            return member;
    return NULL;
}

static void begin_turn(struct dfg_progress *progress, const struct dfg_member *member,
                       const struct dfg_member *own)
{
    progress->turn.member = member ? member->id : 0;
    progress->turn.since_ms = progress->elapsed_ms;
    progress->turn.own_size = own->seen.db_size;
    progress->turn.known = progress->turn.overdue = progress->turn.stands_in = false;
}

/* Counts the voters from one member to another, going round if need be. */
static int64_t distance(const struct dfg_member *const *order, size_t voters,
                        const struct dfg_member *from, const struct dfg_member *to)
{
    size_t steps = voters;

    for (size_t i = 0; i < voters; i++)
        steps = steps + (order[i] == to ? i : 0) - (order[i] == from ? i : 0);
    return (int64_t)(steps % voters);
}

/* It goes by sizes alone, which are the same for every runner. */
static const struct dfg_member *follow_without_lock(const struct dfg_cluster *cluster,
                                                    struct dfg_progress *progress,
                                                    const struct dfg_sweep_settings *settings,
                                                    int64_t probed_ms)
{
    const struct dfg_member *order[DFG_MAX_MEMBERS];
    const struct dfg_member *own = own_member(cluster), *first = NULL;
    struct dfg_turn *turn = &progress->turn;
    size_t voters = dfg_cluster_voters(cluster);

    if (!all_voters_healthy(cluster)) {
        turn->known = false;
        return NULL;
    }
    dfg_cluster_usual_order(order, cluster);
    for (size_t i = 0; i < voters && !first; i++)
        first = dfg_is_over_limit(order[i], settings) ? order[i] : NULL;
    if (turn->member != (first ? first->id : 0))
        begin_turn(progress, first, own);
    /* While we did not look, elections may have moved the turn away and back. */
    if (!turn->known || probed_ms - turn->seen_ms >= AGREED_AFTER)
        turn->known_ms = progress->elapsed_ms;
    turn->known = true;
    turn->seen_ms = progress->elapsed_ms;
    turn->agreed = probed_ms - turn->known_ms >= AGREED_AFTER;

    /* Each guard waits longer than the one before it, so that seldom two stand in. */
    if (!first || first == own || turn->overdue ||
        progress->elapsed_ms - turn->since_ms <
            settings->wait * distance(order, voters, first, own))
        return NULL;
    turn->overdue = true;
    turn->stands_in = settings->guard_above && dfg_cluster_nospace(cluster);
    return turn->stands_in ? first : NULL;
}

static struct dfg_member *first_awaited(struct dfg_cluster *cluster, const struct dfg_member *own)
{
    const struct dfg_member *order[DFG_MAX_MEMBERS];

    dfg_cluster_usual_order(order, cluster);
    for (size_t i = 0; dfg_member_is_due(own) && order[i] != own; i++)
        if (order[i]->record.awaited && !order[i]->record.had_turn)
            return dfg_cluster_find(cluster, order[i]->id);
    return NULL;
}

/* A guard does not stand in line while its member runs out of room. */
static bool is_filling_up(const struct dfg_member *own, const struct dfg_turn *turn,
                          const struct dfg_sweep_settings *settings)
{
    return dfg_is_above_guard(own, own->seen.db_size, settings) &&
           own->seen.db_size - turn->own_size > own->quota / 100;
}

static const struct dfg_member *follow_with_lock(struct dfg_cluster *cluster,
                                                 struct dfg_progress *progress,
                                                 const struct dfg_sweep_settings *settings)
{
    const struct dfg_member *own = own_member(cluster), *late = NULL;
    struct dfg_turn *turn = &progress->turn;

    for (;;) {
        struct dfg_member *first = first_awaited(cluster, own);
        bool other_at_work = cluster->lock.present && !progress->lease;

        if (!first || first->id != turn->member || other_at_work)
            begin_turn(progress, first, own);
        if (!first || (progress->elapsed_ms - turn->since_ms < settings->wait &&
                       !is_filling_up(own, turn, settings)))
            return late;
        first->record.had_turn = true;
        late = first;
    }
}

/* The runner before us ends without a rest. Its pause is in the sweep key, which is read along with
 * taking the lock. */
static void owe_rest(const struct dfg_cluster *cluster, struct dfg_progress *progress,
                     const struct dfg_sweep_settings *settings)
{
    const struct dfg_past_defrag *past =
        dfg_last_sweep_find(&cluster->last_sweep, progress->turn.finished);

    if (!progress->lease)
        return;
    if (past)
        progress->rest_ms = dfg_rest_after(past->pause_ms, cluster, settings);
    progress->turn.finished = 0;
}

const struct dfg_member *dfg_follow_turns(struct dfg_cluster *cluster,
                                          struct dfg_progress *progress,
                                          const struct dfg_sweep_settings *settings,
                                          int64_t probed_ms)
{
    struct dfg_turn *turn = &progress->turn;
    bool full = dfg_cluster_full(cluster);

    turn->taken = takes_turns(cluster, settings) && own_member(cluster);
    turn->agreed = false;
    if (!turn->taken)
        return NULL;
    if (full != turn->full)
        begin_turn(progress, NULL, own_member(cluster));
    turn->full = full;
    if (full)
        return follow_without_lock(cluster, progress, settings, probed_ms);
    owe_rest(cluster, progress, settings);
    return follow_with_lock(cluster, progress, settings);
}

static struct dfg_step await(const struct dfg_situation *now, const struct dfg_member *member)
{
    return dfg_is_too_late(now)
               ? dfg_blocked_by(DFG_PAST_DEADLINE, NULL)
               : (struct dfg_step){ .kind = DFG_STEP_AWAIT_TURN, .member = member };
}

struct dfg_step dfg_check_local_can_lock(const struct dfg_situation *now)
{
    if (takes_turns(now->cluster, now->settings) && dfg_cluster_full(now->cluster) &&
        !dfg_sees_every_voter(now->cluster))
        return dfg_blocked_by(DFG_LOCAL_AND_FULL, NULL);
    return DFG_UNDECIDED;
}

/* It comes before the pass over the pages and the compaction, which one runner does for all. */
struct dfg_step dfg_await_full_peer(const struct dfg_situation *now)
{
    const struct dfg_turn *turn = &now->progress->turn;
    const struct dfg_member *first = dfg_cluster_find(now->cluster, turn->member);

    if (!turn->taken || !turn->full)
        return DFG_UNDECIDED;
    if (!turn->known) /* Not even --min-available excuses a member that may come first. */
        return dfg_check_health(now->cluster, DFG_UNKNOWN);
    if (!first || !first->remote || (!now->next && !now->settings->guard_above))
        return DFG_UNDECIDED;
    if (turn->stands_in) /* It is judged as our own from the next probe on. */
        return first->record.reason == DFG_NOT_LOCAL ? await(now, NULL) : DFG_UNDECIDED;
    return turn->overdue ? dfg_blocked_by(DFG_TURN_NOT_TAKEN, first) : await(now, first);
}

struct dfg_step dfg_await_agreement(const struct dfg_situation *now)
{
    const struct dfg_turn *turn = &now->progress->turn;

    return turn->taken && turn->full && !turn->agreed ? await(now, NULL) : DFG_UNDECIDED;
}

struct dfg_step dfg_await_own_turn(const struct dfg_situation *now)
{
    const struct dfg_progress *progress = now->progress;
    const struct dfg_member *first = dfg_cluster_find(now->cluster, progress->turn.member);

    if (!progress->turn.taken)
        return DFG_UNDECIDED;
    /* A peer that becomes due once we have begun comes after us. */
    if (!progress->turn.full)
        return first && !progress->handovers && !progress->drains ? await(now, first)
                                                                  : DFG_UNDECIDED;
    if (first == now->next)
        return dfg_await_agreement(now);
    return first ? dfg_blocked_by(DFG_TURN_NOT_TAKEN, first) : await(now, NULL);
}
