/* The steps of a run, and the commands that are made of them. */
#ifndef DFG_SWEEP_STEPS_H
#define DFG_SWEEP_STEPS_H

#include "sweep/state.h"

/* Takes state->step. */
typedef enum dfg_verdict dfg_action(struct dfg_state *state);

dfg_action dfg_authorise, dfg_clear_inflight, dfg_take_lock, dfg_probe_twice;
/* Waits for the runner of the step's member. Without a member, until all runners agree. */
dfg_action dfg_await_turn;
dfg_action dfg_save_snapshot, dfg_delete_events, dfg_compact, dfg_refresh, dfg_hand_over;
dfg_action dfg_before_member, dfg_defragment, dfg_after_member, dfg_disarm;
/* Calls the after hook for a member that an earlier run left drained. */
dfg_action dfg_restore_member;

/* Tries --drain without moving any client. Returns false if the sweep must end. */
bool dfg_check_drain(struct dfg_state *state, const struct dfg_member *member);

/* On the way out, however the run has ended. */
void dfg_end_drain(struct dfg_state *state);
void dfg_free_lock(struct dfg_state *state);
/* If a call to compact got no answer, finds out for the report whether it was applied. */
void dfg_confirm_compaction(struct dfg_state *state);
void dfg_report_failed_restore(struct dfg_state *state);
void dfg_warn_of_drained(struct dfg_state *state);

void dfg_status(struct dfg_state *state);
/* The same verdict as far as the probe alone allows. It makes no further call. */
void dfg_status_without_keys(struct dfg_state *state);
void dfg_plan(struct dfg_state *state);
void dfg_run(struct dfg_state *state);
void dfg_hold(struct dfg_state *state);

#endif
