/* Matches the local data folder to a member, and compares its free disk with the forecast. */
#include "core/disk.h"

#include "core/cluster.h"

const struct dfg_member *dfg_disk_owner(const struct dfg_cluster *cluster)
{
    const struct dfg_member *member = dfg_cluster_find(cluster, cluster->disk.member);

    return member && cluster->disk.cluster == cluster->id && !member->remote ? member : NULL;
}

const struct dfg_member *dfg_short_of_disk(const struct dfg_cluster *cluster)
{
    const struct dfg_member *member = dfg_disk_owner(cluster);

    if (!member || member->record.outcome != DEFRAG_PENDING)
        return NULL;
    return member->record.forecast.disk_needed > cluster->disk.free ? member : NULL;
}
