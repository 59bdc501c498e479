/* The state that the steps of one sweep share, and the steps. Inside lib/sweep only. */
#ifndef DFG_STATE_H
#define DFG_STATE_H

#include "core/step.h"
#include "etcd/keyspace.h"
#include "etcd/session.h"
#include "sweep/sweep.h"

struct dfg_drain {
    int64_t key_revision;      /* Of the drained key for the member at hand, or 0 without one. */
    int64_t restored_revision; /* Of the last such key whose member has been put back. */
    const struct dfg_member *failed_for; /* The member whose after hook failed, or NULL. */
    struct defrag_error failure;
};

struct dfg_state {
    struct dfg_session session;
    struct dfg_progress progress;
    struct defrag_report *report;
    struct dfg_cluster *cluster;
    const struct defrag_options *options;
    struct dfg_caller caller; /* A copy of the options', which names the step in progress. */
    struct dfg_sweep_hooks hooks;
    int64_t started_at;

    struct defrag_error *why; /* The report's result. */
    enum dfg_reason reason;

    bool may_retake_lock; /* Our own pause has just ended, and nobody came between. */
    int unsent;           /* Defragment calls that never reached the next member. */
    int64_t compacting_to;
    bool compaction_in_doubt; /* A call to compact got no answer. */
    int64_t inflight_met;     /* The revision of an inflight key that was left behind, or 0. */
    int64_t inflight_met_at;
    struct dfg_history history; /* Its floor is 0 until dfg_find_history() has found it. */
    struct dfg_drain drain;
    bool warned_of_mix;
    unsigned witness; /* Picks the member that we ask for the leader during a pause. */
};

enum dfg_verdict {
    DFG_NEXT,  /* Look again and take the next step. */
    DFG_RETRY, /* It did not work, for state->why. Wait a little, as for an unhealthy cluster. */
    DFG_END,   /* The sweep ends with state->why and state->reason. */
};

/* Sets the reason, once state->why has the words. */
enum dfg_verdict dfg_end(struct dfg_state *state, enum dfg_reason reason);

/* Looks at the cluster and assesses it. Returns false if the sweep must end. */
bool dfg_observe(struct dfg_state *state);

/* Until --deadline. Negative once that has passed. */
int64_t dfg_time_left(const struct dfg_state *state);

/* The gate speaks of a moment. After this long, it must be passed again. */
#define DFG_LOOK_GOOD_FOR (3 * DFG_SECOND)

/* Whether the last look may still be acted on. If not, state->why has the words. */
bool dfg_look_is_fresh(struct dfg_state *state);

/* Whether a call that ended so may have been carried out, or may still be running. */
static inline bool dfg_may_have_started(enum dfg_fault fault)
{
    return fault == DFG_FAULT_TIMEOUT || fault == DFG_FAULT_UNCERTAIN || fault == DFG_FAULT_TOO_BIG;
}

/* Asks once, as it takes a round trip for each bit of the revision. NULL if it cannot be found. */
const struct dfg_history *dfg_find_history(struct dfg_state *state);

/* run.c, plan.c and status.c. Each leaves its result in state->why and state->reason. */
void dfg_run(struct dfg_state *state);
void dfg_plan(struct dfg_state *state);
void dfg_status(struct dfg_state *state);

/* The steps that take more than a few lines. */
enum dfg_verdict dfg_authorise(struct dfg_state *state);
enum dfg_verdict dfg_clear_inflight(struct dfg_state *state);
enum dfg_verdict dfg_hand_over(struct dfg_state *state, struct dfg_member *leader,
                               const struct dfg_member *successor);
enum dfg_verdict dfg_defragment(struct dfg_state *state, struct dfg_member *member);
enum dfg_verdict dfg_compact(struct dfg_state *state);
enum dfg_verdict dfg_refresh(struct dfg_state *state);
enum dfg_verdict dfg_disarm(struct dfg_state *state);

enum dfg_verdict dfg_before_member(struct dfg_state *state, const struct dfg_member *member);
enum dfg_verdict dfg_after_member(struct dfg_state *state);
enum dfg_verdict dfg_restore_member(struct dfg_state *state, const struct dfg_member *member);
void dfg_end_drain(struct dfg_state *state);
void dfg_report_failed_restore(struct dfg_state *state);
void dfg_warn_of_drained(struct dfg_state *state);

/* compaction.c: a barrier is a call that ends once the member has no compaction running. Its fault
 * is DFG_FAULT_TIMEOUT while one may be, and *why has the words for any fault. */
void dfg_barrier_start(struct dfg_state *state, struct dfg_call *call,
                       const struct dfg_member *member, int64_t timeout_ms);
enum dfg_fault dfg_barrier_fault(const struct dfg_call *call, const struct dfg_member *member,
                                 struct defrag_error *why);
/* Awaits one on every healthy voter. */
enum dfg_fault dfg_barrier_all(struct dfg_state *state, int64_t timeout_ms,
                               struct defrag_error *why);
/* If a call to compact got no answer, finds out for the report whether it was applied. */
void dfg_confirm_compaction(struct dfg_state *state);

/* While a member is frozen: if it has been elected, tries to move the leadership off it. */
void dfg_unseat_if_elected(struct dfg_state *state, const struct dfg_member *frozen);

/* Marks the member as failed, and ends the sweep. */
enum dfg_verdict dfg_fail_member(struct dfg_state *state, struct dfg_member *member,
                                 enum dfg_reason reason);

/* warnings.c: what the operator should know, though it stops nothing. */
void dfg_warn_of_cluster(struct dfg_state *state);
void dfg_warn_of_sweep(struct dfg_state *state);

#endif
