/* What `run` would come to, from the same decisions with no step taken. */
#ifndef DFG_DRY_RUN_H
#define DFG_DRY_RUN_H

#include "core/diagnosis.h"
#include "core/step.h"

struct dfg_dry_run {
    struct dfg_cluster cluster; /* As the run would leave it. */
    struct dfg_progress progress;
    struct dfg_step last; /* Done, stop or wait. */
    enum dfg_filling filling;
    int64_t compact_to; /* Or 0. */
    bool doubts_sizes;  /* Fresh sizes could change the answer. */
    bool assumed_sizes; /* The sizes in use were lowered to what the keys suggest. */
};

/* live_bytes may be DFG_UNKNOWN. */
void dfg_dry_run(struct dfg_dry_run *out, const struct dfg_cluster *cluster,
                 const struct dfg_sweep_settings *settings, enum dfg_filling filling,
                 int64_t live_bytes);

bool dfg_dry_run_has_work(const struct dfg_dry_run *dry_run);

/* Whether the dry run assumed room that the keys do not prove. */
bool dfg_room_is_uncertain(const struct dfg_dry_run *dry_run,
                           const struct dfg_sweep_settings *settings);

/* The cluster as the run would leave it where its sizes can be foreseen, and else as it is. */
const struct dfg_cluster *dfg_cluster_to_warn_of(const struct dfg_cluster *cluster,
                                                 const struct dfg_dry_run *dry_run);

#endif
