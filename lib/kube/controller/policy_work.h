/* What a worker does for a policy. */
#ifndef DFG_POLICY_WORK_H
#define DFG_POLICY_WORK_H

#include "kube/controller/worker.h"

/* Sweeps a cluster under NOSPACE while no run can be created, and records the run afterwards. */
void dfg_rescue_for_policy(void *worker);

#endif
