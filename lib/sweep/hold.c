/* hold: waits until no sweep is running and writes the hold, or deletes it. */
#include "sweep/commands.h"

#include "etcd/lock.h"
#include "report/verdict_hold.h"

#define PROBE_EVERY 500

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
    dfg_sleep(&state->session, left < PROBE_EVERY ? left : PROBE_EVERY);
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
