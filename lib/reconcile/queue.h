/* What the main thread does for runs. */
#ifndef DFG_RECONCILE_QUEUE_H
#define DFG_RECONCILE_QUEUE_H

#include "reconcile/controller.h"

/* Gives a worker to the first run of each cluster, if it is due, and marks the others Queued. */
void dfg_start_runs(struct dfg_controller *controller);
/* Takes in the worker's result, and sets the time of the run's next attempt. */
void dfg_run_work_ended(struct dfg_controller *controller, struct dfg_object *run,
                        struct dfg_worker *worker);

/* Applies the runs' TTLs and the policies' history limits. */
void dfg_prune_runs(struct dfg_controller *controller);

#endif
