/* The next step of a sweep, with its reason. plan and run take the same decisions here. */
#ifndef DFG_STEP_H
#define DFG_STEP_H

#include "core/assess.h"

enum dfg_step_kind {
    DFG_STEP_DONE,
    DFG_STEP_STOP, /* Waiting would not help. */
    DFG_STEP_WAIT,
    DFG_STEP_AUTHORISE,
    DFG_STEP_CLEAR_INFLIGHT,
    DFG_STEP_LOCK,
    DFG_STEP_PROBE_TWICE,
    DFG_STEP_ASK_CALLER,
    DFG_STEP_COMPACT,
    DFG_STEP_REFRESH,
    DFG_STEP_REST,
    DFG_STEP_HAND_OVER,
    DFG_STEP_BEFORE_MEMBER,
    DFG_STEP_DEFRAGMENT,
    DFG_STEP_AFTER_MEMBER,
    DFG_STEP_RESTORE_MEMBER, /* The after hook, for a member that an earlier run left drained. */
    DFG_STEP_DISARM,
};

struct dfg_step {
    enum dfg_step_kind kind;
    enum dfg_reason reason;             /* To stop or wait. */
    const struct dfg_member *member;    /* To defragment, or that hands over. */
    const struct dfg_member *successor; /* That takes over. */
};

/* The cluster has been assessed. For a step that stops or waits, *why has the words. */
struct dfg_step dfg_next_step(const struct dfg_cluster *cluster,
                              const struct dfg_progress *progress,
                              const struct defrag_options *options, struct defrag_error *why);

/* The revision that --compaction would compact to. Nothing is to be gained at 1 or below. */
int64_t dfg_compaction_target(const struct dfg_cluster *cluster,
                              const struct defrag_options *options);

/* Whether this run may disarm the alarm, given that every member it sees has room. */
bool dfg_may_disarm(const struct dfg_cluster *cluster, const struct dfg_alarm *alarm);

/* What is owed between a member that paused this long and the next. */
int64_t dfg_rest_after(int64_t pause_ms, const struct dfg_cluster *cluster,
                       const struct defrag_options *options);

#endif
