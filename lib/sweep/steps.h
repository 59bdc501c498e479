/* The steps of a run, in their usual order. loop.c takes the one that core/step.c names. */
#ifndef DFG_STEPS_H
#define DFG_STEPS_H

#include "sweep/state.h"

/* authorise.c */
enum dfg_verdict dfg_authorise(struct dfg_state *state);

/* inflight.c */
enum dfg_verdict dfg_clear_inflight(struct dfg_state *state);

/* exclude.c */
enum dfg_verdict dfg_take_lock(struct dfg_state *state);
enum dfg_verdict dfg_probe_twice(struct dfg_state *state);
enum dfg_verdict dfg_await_turn(struct dfg_state *state, const struct dfg_member *member);
void dfg_free_lock(struct dfg_state *state);

/* snapshot.c */
enum dfg_verdict dfg_save_snapshot(struct dfg_state *state);

/* delete_events.c */
enum dfg_verdict dfg_delete_events(struct dfg_state *state);

/* compact.c */
enum dfg_verdict dfg_compact(struct dfg_state *state);
/* If a call to compact got no answer, finds out for the report whether it was applied. */
void dfg_confirm_compaction(struct dfg_state *state);

/* refresh.c */
enum dfg_verdict dfg_refresh(struct dfg_state *state);

/* hand_over.c */
enum dfg_verdict dfg_hand_over(struct dfg_state *state, struct dfg_member *leader,
                               const struct dfg_member *successor);
/* While a member is frozen: if it has been elected, tries to move the leadership off it. */
void dfg_unseat_if_elected(struct dfg_state *state, const struct dfg_member *frozen);

/* drain.c */
/* Tries --drain without moving any client. Returns false if the sweep must end. */
bool dfg_check_drain(struct dfg_state *state, const struct dfg_member *member);
enum dfg_verdict dfg_before_member(struct dfg_state *state, const struct dfg_member *member);
enum dfg_verdict dfg_after_member(struct dfg_state *state, enum dfg_obstacle obstacle);
enum dfg_verdict dfg_restore_member(struct dfg_state *state, const struct dfg_member *member);
void dfg_end_drain(struct dfg_state *state);
void dfg_report_failed_restore(struct dfg_state *state);
void dfg_warn_of_drained(struct dfg_state *state);

/* defragment.c */
enum dfg_verdict dfg_defragment(struct dfg_state *state, struct dfg_member *member);

/* disarm.c */
enum dfg_verdict dfg_disarm(struct dfg_state *state);

#endif
