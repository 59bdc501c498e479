/* Matches the local data folder to a member, and compares its free disk with the forecast. */
#include "core/disk.h"

#include "core/cluster.h"

const struct dfg_member *dfg_disk_owner(const struct dfg_cluster *cluster)
{
    const struct dfg_member *member = dfg_cluster_find(cluster, cluster->disk.member);

    return member && cluster->disk.cluster == cluster->id && !member->remote ? member : NULL;
}

static bool is_unclaimed(const struct dfg_disk *disk)
{
    return disk->measured && !disk->member;
}

bool dfg_disk_is_checked(const struct dfg_cluster *cluster)
{
    return dfg_disk_owner(cluster) || is_unclaimed(&cluster->disk);
}

bool dfg_disk_may_hold(const struct dfg_cluster *cluster, const struct dfg_member *member)
{
    return member == dfg_disk_owner(cluster) || (is_unclaimed(&cluster->disk) && !member->remote);
}

bool dfg_disk_can_sync(const struct dfg_cluster *cluster, const struct dfg_member *member)
{
    return member == dfg_disk_owner(cluster) && !cluster->disk.closed;
}

const struct dfg_member *dfg_short_of_disk(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster)
        if (dfg_disk_may_hold(cluster, member) && member->record.outcome == DEFRAG_PENDING &&
            member->record.forecast.disk_needed > cluster->disk.free)
            return member;
    return NULL;
}
