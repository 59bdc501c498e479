/* What `run` would come to, from the same decisions with no step taken. */
#ifndef DFG_DRY_RUN_H
#define DFG_DRY_RUN_H

#include "report/advice.h"

struct dfg_dry_run {
    struct dfg_cluster cluster; /* As the run would leave it. */
    struct dfg_progress progress;
    struct dfg_step last; /* Done, stop or wait, with its words in why. */
    struct defrag_error why;
    enum dfg_filling filling;
    int64_t compact_to; /* Or 0. */
    bool doubts_sizes;  /* Fresh sizes could change the answer. */
    bool assumed_sizes; /* The sizes in use were lowered to what the keys suggest. */
};

/* Returns NULL when out of memory. The caller frees the result. */
struct dfg_dry_run *dfg_dry_run(struct dfg_state *state, const struct defrag_options *options,
                                enum dfg_filling filling);

/* Whether the rehearsal assumed room that the keys do not prove. */
bool dfg_room_is_uncertain(const struct dfg_dry_run *dry_run, const struct defrag_options *options);

/* The cluster as the run would leave it where its sizes can be foreseen, and else as it is. */
const struct dfg_cluster *dfg_cluster_to_warn_of(const struct dfg_state *state,
                                                 const struct dfg_dry_run *dry_run);

#endif
