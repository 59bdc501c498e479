/* The next step of a sweep, with its reason. plan and run take the same decisions here. */
#ifndef DFG_STEP_H
#define DFG_STEP_H

#include "core/assess.h"
#include "core/obstacle.h"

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

/* Whether --delete-events has work: only in a cluster that has been read-only since the run began,
 * so that a snapshot holds every Event. */
bool dfg_deletes_events(const struct dfg_cluster *cluster, const struct dfg_progress *progress,
                        const struct dfg_sweep_settings *settings);

void dfg_note_compaction(struct dfg_cluster *cluster, struct dfg_progress *progress);

/* Whether this run may disarm the alarm, given that every member it sees has room. */
bool dfg_may_disarm(const struct dfg_cluster *cluster, const struct dfg_alarm *alarm);

#endif
