/* Holding a run back while the cluster's StatefulSet rolls out or scales. */
#ifndef DFG_ROLLOUT_H
#define DFG_ROLLOUT_H

#include "core/cluster.h"
#include "kube/client/api.h"

/* Reads the StatefulSet afresh. Returns DEFRAG_EDEFERRED if it is changing or cannot be read, and
 * otherwise leaves err alone. An empty name never defers, and nor does a cluster under NOSPACE. */
enum defrag_code dfg_rollout_check(struct dfg_api *api, const char *namespace_name,
                                   const char *name, const struct dfg_cluster *cluster,
                                   struct defrag_error *err);

#endif
