/* The clusters that Kubernetes knows. */
#ifndef DFG_RESOURCES_FIND_CLUSTER_H
#define DFG_RESOURCES_FIND_CLUSTER_H

#include "core/reason.h"
#include "etcd/connection.h"
#include "kube/api.h"

struct dfg_target {
    struct dfg_connection connection;
    char statefulset[254];  /* The one whose rollout holds runs back, or "". */
    cJSON *cluster;         /* Cozystack's EtcdCluster, or NULL. */
    enum dfg_reason reason; /* Why finding it failed. */
};

/* Looks for an EtcdCluster, then for a labelled Secret, with the settings' namespace and cluster
 * name. An EtcdCluster also sets *quota, if that is DFG_UNKNOWN.
 * An EtcdCluster that may not be served fails, with out->cluster set and no reason.
 * Release *out whatever the result. */
enum defrag_code dfg_target_find(struct dfg_target *out, int64_t *quota, struct dfg_api *api,
                                 const struct dfg_kube_settings *kube, bool serve_cozystack,
                                 struct defrag_error *err);
void dfg_target_release(struct dfg_target *target);

/* Makes the EtcdCluster, if there is one, the owner of a run. */
void dfg_target_adopt(cJSON *run, const struct dfg_target *target);

#define DFG_MAX_CLUSTERS 100000

struct dfg_cluster_name {
    char *namespace_name, *name;
};

/* Starts zeroed. */
struct dfg_cluster_names {
    struct dfg_cluster_name *items;
    size_t count, capacity;
};

/* Lists the EtcdClusters and the labelled Secrets that match the selector, sorted, and each name
 * once. A NULL namespace or selector stands for all. Release *out whatever the result. */
enum defrag_code dfg_list_clusters(struct dfg_cluster_names *out, struct dfg_api *api,
                                   const char *namespace_name, const char *selector,
                                   struct defrag_error *err);
void dfg_cluster_names_release(struct dfg_cluster_names *names);

#endif
