/* The steps that keep other runners out: the lock, a second probe without one, and turns. */
#include "sweep/steps.h"

#include "etcd/sweep_key.h"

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
