/* What a cluster's StatefulSet says: whether it is changing, and how long a member may pause. */
#ifndef DFG_RESOURCES_ROLLOUT_H
#define DFG_RESOURCES_ROLLOUT_H

#include "core/cluster.h"
#include "kube/api.h"

/* Reads the StatefulSet afresh. Returns DEFRAG_EDEFERRED if it is changing or cannot be read, and
 * otherwise leaves err alone. An empty name never defers, and nor does a cluster under NOSPACE. */
enum defrag_code dfg_rollout_check(struct dfg_api *api, const char *namespace_name,
                                   const char *name, const struct dfg_cluster *cluster,
                                   struct defrag_error *err);

/* The shortest pause in which etcd's liveness probe can fail often enough to have it killed, in
 * milliseconds. It is 0 if there is no such probe, or if the StatefulSet cannot be read. */
enum dfg_answer dfg_rollout_fatal_pause(int64_t *out, struct dfg_api *api,
                                        const char *namespace_name, const char *name,
                                        struct defrag_error *err);

#endif
