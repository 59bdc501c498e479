/* Deleting finished runs. */
#ifndef DFG_PRUNE_H
#define DFG_PRUNE_H

#include "kube/controller/controller.h"

/* Applies the runs' TTLs and the policies' history limits. */
void dfg_prune_runs(struct dfg_controller *controller);

#endif
