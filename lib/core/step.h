/* The next step of a sweep, with its reason. plan and run take the same decisions here. */
#ifndef DFG_CORE_STEP_H
#define DFG_CORE_STEP_H

#include "core/assess.h"
#include "core/cluster.h"
#include "core/decision.h"

/* The cluster has been assessed. */
struct dfg_step dfg_next_step(const struct dfg_cluster *cluster,
                              const struct dfg_progress *progress,
                              const struct dfg_sweep_settings *settings);

/* Whether a run would find nothing to do, to wait for or to clear up. */
bool dfg_is_idle(const struct dfg_cluster *cluster, const struct dfg_progress *progress,
                 const struct dfg_sweep_settings *settings);

/* The revision that --compaction would compact to. Nothing is to be gained at 1 or below. */
int64_t dfg_compaction_target(const struct dfg_cluster *cluster,
                              const struct dfg_sweep_settings *settings);

void dfg_note_compaction(struct dfg_cluster *cluster, struct dfg_progress *progress);

/* Whether this run may disarm the alarm, given that every member it sees has room. */
bool dfg_may_disarm(const struct dfg_cluster *cluster, const struct dfg_alarm *alarm);

enum dfg_hold_step {
    DFG_HOLD_WRITE,
    DFG_HOLD_DELETE,
    /* There is nothing to do. */
    DFG_HOLD_OUTLASTED, /* A hold that ends later is already there. */
    DFG_HOLD_NONE_TO_RELEASE,
    /* Waiting would not help. */
    DFG_HOLD_NO_ROOM,
    /* It may, from here on. */
    DFG_HOLD_KEYS_UNREAD,
    DFG_HOLD_BEHIND_SWEEP,
    DFG_HOLD_BEHIND_PAUSE,
};

/* For a hold that is to last until this Unix time. */
enum dfg_hold_step dfg_next_step_to_hold(const struct dfg_cluster *cluster, int64_t until);
enum dfg_hold_step dfg_next_step_to_release(const struct dfg_cluster *cluster);
/* A member that is frozen, or that the inflight key names and that is not healthy. Or NULL. */
const struct dfg_member *dfg_member_in_pause(const struct dfg_cluster *cluster);

#endif
