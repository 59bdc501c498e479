/* What a worker does for a run. */
#ifndef DFG_RUN_H
#define DFG_RUN_H

#include "kube/controller/workers.h"

/* Makes one attempt at the run, or tries again to write its final status. context is the worker. */
void dfg_reconcile_run(void *context);

#endif
