/* The order in which a sweep takes the members. Every runner arrives at the same one. */
#ifndef DFG_ORDER_H
#define DFG_ORDER_H

#include "core/cluster.h"

/* Fills order[] with the members that this run has touched, then the other followers by name, then
 * the leader, then the learners. */
void dfg_cluster_order(const struct dfg_member *order[DFG_MAX_MEMBERS],
                       const struct dfg_cluster *cluster);
/* The same, as if this run had touched none. */
void dfg_cluster_usual_order(const struct dfg_member *order[DFG_MAX_MEMBERS],
                             const struct dfg_cluster *cluster);
/* The first healthy voter in that order, so a follower if there is one. NULL if there is none. */
const struct dfg_member *dfg_first_healthy_voter(const struct dfg_cluster *cluster);

#endif
