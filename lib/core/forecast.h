/* How long a member will be frozen, how much free disk it needs, and when it will be full. */
#ifndef DFG_FORECAST_H
#define DFG_FORECAST_H

#include "core/cluster.h"

/* Bytes of live data copied per second, where nothing has been measured. */
#define DFG_USUAL_RATE (100 * DFG_MIB)

/* For a defragmentation that leaves a file of this size. */
struct dfg_forecast dfg_forecast_for(const struct dfg_cluster *cluster,
                                     const struct dfg_member *member, int64_t size);

/* The member's pause in a recent sweep, scaled to this size. 0 if there is none to go by. */
int64_t dfg_recent_pause(const struct dfg_cluster *cluster, uint64_t id, int64_t size);

/* When the first member reaches its quota, if its data keeps growing as it has since the last
 * sweep. Times are Unix seconds. Returns DFG_UNKNOWN if that sweep is under a day old, nothing has
 * grown, the cluster is full already, or the answer is over ten years away. */
int64_t dfg_forecast_quota(const struct dfg_cluster *cluster, int64_t now);

/* Such as "the default rate of 100 MiB/s". */
const char *dfg_basis_words(enum defrag_basis basis);

#endif
