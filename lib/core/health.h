/* Whether the cluster can spare a member now. */
#ifndef DFG_HEALTH_H
#define DFG_HEALTH_H

#include "core/cluster.h"
#include "options/options.h"

/* Finds the leader and the revision, and marks the members that do not follow that leader. */
void dfg_health_settle(struct dfg_cluster *cluster);

/* The checks return DFG_NO_REASON, or a reason to defer that *why puts into words. */

enum dfg_reason dfg_check_alarms(const struct dfg_cluster *cluster, struct defrag_error *why);
/* The gate: what waiting may cure. */
enum dfg_reason dfg_check_health(const struct dfg_cluster *cluster,
                                 const struct defrag_options *options, struct defrag_error *why);
/* Whether the cluster, at its best, has enough members to spare one. */
enum dfg_reason dfg_check_numbers(const struct dfg_cluster *cluster,
                                  const struct defrag_options *options, struct defrag_error *why);

/* The voters that are healthy, or under --local connected. */
size_t dfg_count_available(const struct dfg_cluster *cluster);

#endif
