/* Decides whether a hold can be put in place, or released. */
#include "core/hold.h"

const struct dfg_member *dfg_member_in_pause(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster) {
        bool named = cluster->inflight.present && cluster->inflight.member == member->id;

        if (member->seen.health == DEFRAG_FROZEN ||
            (named && !member->unseen && member->seen.health != DEFRAG_HEALTHY))
            return member;
    }
    return NULL;
}

/* An unhealthy member is no obstacle: it may be the very thing that the hold is for. */
enum dfg_hold_step dfg_next_step_to_hold(const struct dfg_cluster *cluster, int64_t until)
{
    const struct dfg_marker *lock = &cluster->lock;

    if (!cluster->markers_known || (lock->hold_until && !lock->hold_measured))
        return DFG_HOLD_KEYS_UNREAD;
    if (lock->hold_until >= until)
        return DFG_HOLD_OUTLASTED;
    if (dfg_cluster_full(cluster))
        return DFG_HOLD_NO_ROOM;
    if (lock->present && !lock->hold_until)
        return DFG_HOLD_BEHIND_SWEEP;
    return dfg_member_in_pause(cluster) ? DFG_HOLD_BEHIND_PAUSE : DFG_HOLD_WRITE;
}

enum dfg_hold_step dfg_next_step_to_release(const struct dfg_cluster *cluster)
{
    if (!cluster->markers_known)
        return DFG_HOLD_KEYS_UNREAD;
    return cluster->lock.hold_until ? DFG_HOLD_DELETE : DFG_HOLD_NONE_TO_RELEASE;
}
