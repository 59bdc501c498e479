/* Giving work to the workers. */
#ifndef DFG_DISPATCH_H
#define DFG_DISPATCH_H

#include "kube/controller/controller.h"

/* Returns an idle worker that may do this work for the object now, or NULL. */
struct dfg_worker *dfg_idle_worker_for(const struct dfg_controller *controller, enum dfg_work kind,
                                       const struct dfg_object *object);
/* Whether the worker's last work is on the object's cluster. */
bool dfg_worker_is_on_cluster(const struct dfg_worker *worker, const struct dfg_object *object);
/* Whether a worker is sweeping the object's cluster. */
bool dfg_cluster_is_busy(const struct dfg_controller *controller, const struct dfg_object *object);

/* False if no thread could be started. */
bool dfg_worker_start(struct dfg_worker *worker, enum dfg_work kind, struct dfg_object *object,
                      struct dfg_shared *shared);
/* Waits for the thread, and frees what it handed back. The worker is idle again. */
void dfg_worker_clear(struct dfg_worker *worker);

#endif
