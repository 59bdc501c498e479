/* The names under which find_cluster.h would find a cluster. */
#ifndef DFG_LIST_CLUSTERS_H
#define DFG_LIST_CLUSTERS_H

#include "kube/client/api.h"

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
