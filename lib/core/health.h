/* Whether the cluster can spare a member now. */
#ifndef DFG_HEALTH_H
#define DFG_HEALTH_H

#include "core/obstacle.h"

/* Finds the leader and the revision, and marks the members that do not follow that leader. */
void dfg_health_settle(struct dfg_cluster *cluster);

/* The checks return DFG_NO_REASON, or a reason to defer that *why puts into words. */

/* Each check returns a step that is blocked, or one with DFG_NO_OBSTACLE. */

struct dfg_step dfg_check_alarms(const struct dfg_cluster *cluster);
/* The gate. min_available may be DFG_UNKNOWN, and then every voter must be healthy. */
struct dfg_step dfg_check_health(const struct dfg_cluster *cluster, int64_t min_available);
/* Whether the cluster could spare a member even if all were healthy. One that is too small ever to
 * do so goes on if that is urgent. */
struct dfg_step dfg_check_numbers(const struct dfg_cluster *cluster, int64_t min_available,
                                  bool urgent);

/* Healthy, or under --local a peer that is connected. */
bool dfg_is_available(const struct dfg_member *member);
/* Counts the available voters. */
size_t dfg_count_available(const struct dfg_cluster *cluster);

#endif
