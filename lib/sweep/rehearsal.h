/* What `run` would come to, from the same decisions with no step taken. */
#ifndef DFG_REHEARSAL_H
#define DFG_REHEARSAL_H

#include "sweep/advice.h"

struct dfg_rehearsal {
    struct dfg_cluster cluster; /* As the run would leave it. */
    struct dfg_progress progress;
    struct dfg_step last; /* Done, stop or wait, with its words in why. */
    struct defrag_error why;
    enum dfg_filling filling;
    int64_t compact_to; /* Or 0. */
    bool doubts_sizes;  /* Fresh sizes could change the answer. */
};

/* Returns NULL when out of memory. The caller frees the result. */
struct dfg_rehearsal *dfg_rehearse(struct dfg_state *state, const struct defrag_options *options);

#endif
