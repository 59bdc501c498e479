/* What the command `hold` does next. A hold is a lock key that no sweep owns. */
#ifndef DFG_HOLD_H
#define DFG_HOLD_H

#include "core/cluster.h"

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
