/* Keeping the policies' series in step with their stored status. */
#ifndef DFG_METRICS_POLICIES_H
#define DFG_METRICS_POLICIES_H

#include "kube/controller/controller.h"

/* Cheap unless a policy has changed since the last call. */
void dfg_publish_policies(struct dfg_controller *controller);

#endif
