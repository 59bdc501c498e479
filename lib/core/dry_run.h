/* What `run` would come to, from the same decisions with no step taken. */
#ifndef DFG_CORE_DRY_RUN_H
#define DFG_CORE_DRY_RUN_H

#include "core/step.h"

struct dfg_dry_run {
    struct dfg_cluster cluster; /* As the run would leave it. */
    struct dfg_progress progress;
    struct dfg_step last; /* Done, stop or wait. */
    int64_t compact_to;   /* Or 0. */
    bool doubts_sizes;    /* Fresh sizes could change the answer. */
};

/* The caller has made the pass over the pages, if the cluster wants one. */
void dfg_dry_run(struct dfg_dry_run *out, const struct dfg_cluster *cluster,
                 const struct dfg_sweep_settings *settings);

bool dfg_dry_run_has_work(const struct dfg_dry_run *dry_run);

/* The cluster as the run would leave it where its sizes can be foreseen, and else as it is. */
const struct dfg_cluster *dfg_cluster_to_warn_of(const struct dfg_cluster *cluster,
                                                 const struct dfg_dry_run *dry_run);

#endif
