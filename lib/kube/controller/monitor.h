/* Monitoring the clusters that policies and unfinished runs name, for conditions and metrics.
 *
 * Each such cluster has one object in controller->monitored, however many name it. The object's
 * retry state holds what the last probe found, and when the next is due. */
#ifndef DFG_MONITOR_H
#define DFG_MONITOR_H

#include "kube/controller/controller.h"

/* Adds the clusters that are newly named, and drops those that nothing names any more. */
void dfg_monitor_update(struct dfg_controller *controller);
/* Returns the cluster that a run or a policy names, or NULL if it is not monitored. */
struct dfg_object *dfg_monitored_cluster_of(const struct dfg_controller *controller,
                                            const struct dfg_object *object);
/* Whether clusters are probed even when no policy needs to know their sizes. */
bool dfg_monitor_is_on(const struct dfg_controller *controller);
/* Starts the probes that are due, on workers that runs and policies have left idle. */
void dfg_monitor_start_probes(struct dfg_controller *controller);
/* Takes in what a worker has learnt of its cluster, whatever its work was. */
void dfg_monitor_work_ended(struct dfg_controller *controller, const struct dfg_worker *worker);

#endif
