/* The steps that keep other runners out: the lock, or a second probe where none can be taken. */
#include "sweep/steps.h"

#include "etcd/sweep_key.h"

#define SHORTEST_SECOND_PROBE 100
#define SECOND_PROBE_SPREAD 600

enum dfg_verdict dfg_take_lock(struct dfg_state *state)
{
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
