/* What the main thread does for a policy. */
#ifndef DFG_RECONCILE_POLICY_H
#define DFG_RECONCILE_POLICY_H

#include "reconcile/controller.h"

/* seen is the result of a probe that has just ended, or NULL. */
void dfg_reconcile_policy(struct dfg_controller *controller, struct dfg_object *policy,
                          const struct dfg_cluster *seen);
/* Gives the probe to each of the cluster's policies that waits for one. report is NULL if the probe
 * did not get as far as the cluster. */
void dfg_probe_ended(struct dfg_controller *controller, struct dfg_served_cluster *cluster,
                     const struct defrag_report *report);
void dfg_rescue_ended(struct dfg_object *policy, const struct dfg_worker *worker);

#endif
