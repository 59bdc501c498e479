/* Keeps runners apart: by the lock, by turns, by the inflight key and by a hold. */
#include "sweep/steps.h"

#include "etcd/keys.h"
#include "report/verdict.h"

/* The steps that keep other runners out: the lock, a second probe without one, and turns. */

#define SHORTEST_SECOND_PROBE 100
#define SECOND_PROBE_SPREAD 600
#define SHORTEST_TURN_SLEEP 200

enum dfg_verdict dfg_take_lock(struct dfg_state *state)
{
    state->report->reason = DFG_QUEUED; /* If it fails. */
    dfg_begin(&state->session, NULL, 0, "taking the lock");
    if (!dfg_lock_take(&state->session, state->why))
        return DFG_RETRY;
    state->progress.lease = state->session.lock.lease;
    state->progress.watching_sizes = false;
    dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL, "took the lock");
    dfg_sweep_key_read(&state->session); /* Another runner may have finished meanwhile. */
    return DFG_NEXT;
}

enum dfg_verdict dfg_probe_twice(struct dfg_state *state)
{
    dfg_report_warn(
        state->report, &state->caller,
        "no lock can be taken while the cluster is full, so keeping other runners out is "
        "best effort: start no second one");
    state->progress.probed_twice = state->progress.watching_sizes = true;

    int64_t ms = SHORTEST_SECOND_PROBE + dfg_random_below(state, SECOND_PROBE_SPREAD);
    dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL,
             "watching for another runner: looking again in %s", DFG_TIME(ms));
    dfg_begin(&state->session, NULL, 0, "watching for another runner");
    dfg_sleep(&state->session, ms);
    return DFG_NEXT;
}

enum dfg_verdict dfg_await_turn(struct dfg_state *state)
{
    const struct dfg_member *member = state->step.member;
    const struct dfg_turn *turn = &state->progress.turn;
    int64_t waited = state->progress.elapsed_ms - turn->since_ms;
    int64_t ms = SHORTEST_TURN_SLEEP + waited / 10;

    if (member && state->progress.lease) { /* Its runner needs the lock. */
        dfg_free_lock(state);
        state->progress.lease = 0;
    }
    if (member && member->id != state->told_of_turn) {
        dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL,
                 "waiting for the runner on the node of %s, which comes first", member->name);
        state->told_of_turn = member->id;
    }
    dfg_begin(&state->session, NULL, 0, "waiting for %s%s",
              member ? "the turn of " : "the other nodes to see whose turn it is",
              member ? member->name : "");
    state->session.activity.since = state->started_at + turn->since_ms;
    dfg_sleep(&state->session, ms < DFG_SECOND ? ms : DFG_SECOND);
    return DFG_NEXT;
}

void dfg_free_lock(struct dfg_state *state)
{
    dfg_begin(&state->session, NULL, 0, "freeing the lock");
    dfg_sweep_key_write(&state->session);
    if (!dfg_lock_release(&state->session))
        dfg_report_warn(state->report, &state->caller,
                        "the lock could not be freed; it lapses within 60s");
    if (state->progress.lease && !state->session.lock.lease)
        state->cluster->lock = (struct dfg_marker){ 0 };
}

/* Clearing an inflight key that was left behind, once its Defragment can do no more harm. */

/* Longer than a Defragment that was sent just as its sender died usually takes to arrive. */
#define USUAL_GRACE DFG_SECOND
/* For a call that the network may still hold. */
#define DELAYED_GRACE (30 * DFG_SECOND)
#define PROBE_EVERY DFG_SECOND

/* The member has counted a call since the key was written, or has restarted, which ended its
 * connections. A member without metrics proves neither. */
static bool has_arrived(const struct dfg_call_count *then, const struct dfg_call_count *now)
{
    return then->started_at && now->started_at &&
           (now->started_at != then->started_at || now->calls > then->calls);
}

/* Returns the member to which the key's call may still be on its way, or NULL. */
static const struct dfg_member *still_expecting(const struct dfg_cluster *cluster)
{
    const struct dfg_marker *key = &cluster->inflight;
    const struct dfg_member *member = dfg_cluster_find(cluster, key->member);

    return member && !has_arrived(&key->defrags, &member->seen.defrags) ? member : NULL;
}

static enum dfg_verdict meet_key(struct dfg_state *state)
{
    const struct dfg_marker *key = &state->cluster->inflight;
    const struct dfg_member *expecting = still_expecting(state->cluster);
    bool again = state->inflight_met != 0;

    state->inflight_met = key->mod_revision;
    state->inflight_met_at = dfg_uptime(&state->session);
    if (again) {
        state->report->reason = DFG_QUEUED;
        dfg_fail(state->why, DEFRAG_EDEFERRED, DFG_INFLIGHT_KEY " was written again, by %s",
                 key->holder);
        dfg_hint(state->why, "Stop whatever keeps writing that key, then try again.");
        return DFG_RETRY;
    }
    if (expecting)
        dfg_emit(&state->caller, DEFRAG_EVENT_STEP, expecting->name,
                 "waiting up to %s for a call that may still be on its way, from %s",
                 DFG_TIME(DELAYED_GRACE), key->holder);
    return DFG_NEXT;
}

/* The inflight key is the only evidence, so that is kept before the key goes. */
static bool remember_death(struct dfg_state *state)
{
    const struct dfg_cluster *cluster = state->cluster;
    const struct dfg_member *member = dfg_cluster_find(cluster, cluster->inflight.member);

    if (!member || !dfg_died_in_pause(cluster, member) || !state->settings->lock ||
        dfg_cluster_full(cluster))
        return true;
    return dfg_killed_mark(&state->session, member, state->why);
}

enum dfg_verdict dfg_clear_inflight(struct dfg_state *state)
{
    const struct dfg_marker *key = &state->cluster->inflight;
    int64_t grace = still_expecting(state->cluster) ? DELAYED_GRACE : USUAL_GRACE;

    if (state->inflight_met != key->mod_revision && meet_key(state) == DFG_RETRY)
        return DFG_RETRY;

    /* Only a probe from after the grace shows that nothing came during it. */
    if (state->session.probed_at < state->inflight_met_at + grace) {
        int64_t left = state->inflight_met_at + grace - dfg_uptime(&state->session);

        dfg_begin(&state->session, NULL, 0, "waiting for a call that may still be on its way");
        dfg_sleep(&state->session, left < PROBE_EVERY ? left : PROBE_EVERY);
        return DFG_NEXT;
    }
    if (!remember_death(state) ||
        !dfg_inflight_clear(&state->session, key->mod_revision, state->why))
        return DFG_RETRY;
    dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL,
             "the defragmentation left in flight by %s is over", key->holder);
    return DFG_NEXT;
}

/* hold: waits until no sweep is running and writes the hold, or deletes it. */

#define HOLD_PROBE_EVERY 500

static bool write_hold(struct dfg_state *state, int64_t until)
{
    if (!dfg_hold_write(&state->session, until, state->options->hold.reason, state->why))
        return false;
    dfg_conclude_hold(&state->advice, DFG_HOLD_WRITE);
    return true;
}

/* Returns whether the command is over. If not, state->why says what it is waiting for. */
static bool try_once(struct dfg_state *state)
{
    const struct dfg_hold_settings *hold = &state->options->hold;
    struct dfg_world *world = state->session.world;
    int64_t until = world->date(world) + (hold->length + DFG_SECOND - 1) / DFG_SECOND;
    enum dfg_hold_step step = hold->release ? dfg_next_step_to_release(state->cluster)
                                            : dfg_next_step_to_hold(state->cluster, until);

    state->caller.step = DEFRAG_STEP_LOCK;
    state->report->reason = DFG_QUEUED; /* If a write fails. */
    if (step == DFG_HOLD_WRITE)
        return write_hold(state, until);
    if (step == DFG_HOLD_DELETE && !dfg_hold_delete(&state->session, state->why))
        return false;
    dfg_conclude_hold(&state->advice, step);
    if (step == DFG_HOLD_DELETE)
        state->cluster->lock = (struct dfg_marker){ 0 };
    return step < DFG_HOLD_KEYS_UNREAD;
}

/* Returns false once --wait is used up. */
static bool wait_and_probe(struct dfg_state *state, bool first)
{
    int64_t left = state->started_at + state->settings->wait - dfg_uptime(&state->session);

    if (left <= 0)
        return false;
    state->caller.step = DEFRAG_STEP_WAIT;
    if (first)
        dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL, "waiting up to %s: %s", DFG_TIME(left),
                 state->why->message);
    dfg_begin(&state->session, NULL, 0, "waiting: %s", state->why->message);
    dfg_sleep(&state->session, left < HOLD_PROBE_EVERY ? left : HOLD_PROBE_EVERY);
    return dfg_observe(state);
}

void dfg_hold(struct dfg_state *state)
{
    for (bool first = true; !try_once(state) && wait_and_probe(state, first); first = false)
        continue;
    /* Somebody who overlooks this would start an upgrade without protection. */
    if (state->why->code != DEFRAG_OK && !state->options->hold.release)
        dfg_say_more(&state->advice, "; %s",
                     state->cluster->lock.hold_until ? "the hold was not extended"
                                                     : "no hold is in place");
}
