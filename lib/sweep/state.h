/* The state that the steps of one sweep share. Only lib/sweep uses it. */
#ifndef DFG_SWEEP_STATE_H
#define DFG_SWEEP_STATE_H

#include "core/step.h"
#include "etcd/keys.h"
#include "etcd/keyspace.h"
#include "etcd/session.h"
#include "probe/routes.h"
#include "report/advice.h"
#include "sweep/detour.h"
#include "sweep/sweep.h"

struct dfg_drain {
    int64_t key_revision;      /* Of the drained key for the member at hand, or 0 without one. */
    int64_t restored_revision; /* Of the last such key whose member has been put back. */
    const struct dfg_member *failed_for; /* The member whose after hook failed, or NULL. */
    struct defrag_error failure;
    bool ended_run; /* That failure is the run's result, and no later news. */

    struct dfg_detour detour;          /* For --drain. */
    const struct dfg_member *stand_in; /* The peer that it leads to first, while it is open. */
    bool led_away;
};

struct dfg_state {
    struct dfg_session session;
    struct dfg_progress progress;
    struct defrag_report *report;
    struct dfg_cluster *cluster;
    const struct defrag_options *options;
    struct dfg_caller caller; /* A copy of the options', which names the step in progress. */
    const struct dfg_sweep_settings *settings;
    struct dfg_advice advice;
    struct dfg_sweep_hooks hooks;
    int64_t started_at;

    struct dfg_step step;     /* The one being taken. */
    struct defrag_error *why; /* The report's result. */

    bool may_retake_lock; /* The lock may have lapsed during our own pause, which has just ended. */
    int unsent;           /* Defragment calls that never reached the next member. */
    int64_t compacting_to;
    bool compaction_in_doubt; /* A call to compact got no answer. */
    int64_t inflight_met;     /* The revision of an inflight key that was left behind, or 0. */
    int64_t inflight_met_at;
    struct dfg_history history; /* Its floor is 0 until survey.c has found it. */
    bool asked_for_last_sweep;
    bool saw_writable;    /* Some probe has shown no NOSPACE alarm. */
    bool leases_surveyed; /* And longest_term is that of other clients' leases, in seconds. */
    int64_t longest_term;
    struct dfg_drain drain;
    uint64_t told_of_turn; /* The member that we last said we wait for. */
    unsigned witness;      /* Picks the member that we ask for the leader during a pause. */
};

enum dfg_verdict {
    DFG_NEXT,  /* Probe again and take the next step. */
    DFG_RETRY, /* It did not work, for state->why. Wait a little, as for an unhealthy cluster. */
    DFG_END,   /* The sweep ends with state->why and the report's reason. */
};

/* The member that state->step concerns, or NULL. */
struct dfg_member *dfg_step_member(struct dfg_state *state);
/* Ends the sweep for this reason, once state->why has the words. */
enum dfg_verdict dfg_end(struct dfg_state *state, enum dfg_reason reason);
/* Marks the member as failed, and ends the sweep. */
enum dfg_verdict dfg_fail_member(struct dfg_state *state, struct dfg_member *member,
                                 enum dfg_reason reason);

/* Probes the cluster and assesses it. Returns false if the sweep must end. */
bool dfg_observe(struct dfg_state *state);
/* Returns false, with the words in state->why, if the last probe is too old. */
bool dfg_check_probe_age(struct dfg_state *state);
int64_t dfg_random_below(struct dfg_state *state, int64_t bound);
/* Until --deadline. Negative once that has passed. */
int64_t dfg_time_left(const struct dfg_state *state);

/* Whether a call that ended so may have been carried out, or may still be running. */
static inline bool dfg_may_have_started(enum dfg_fault fault)
{
    return fault == DFG_FAULT_TIMEOUT || fault == DFG_FAULT_UNCERTAIN || fault == DFG_FAULT_TOO_BIG;
}

#endif
