/* Probing many clusters side by side. */
#ifndef DFG_FLEET_PROBE_H
#define DFG_FLEET_PROBE_H

#include "kube/resources/list_clusters.h"
#include "report/fleet.h"

/* A copy of the options that leads to this cluster alone. NULL when out of memory. */
struct defrag_options *dfg_options_for_cluster(const struct defrag_options *options,
                                               const char *namespace_name, const char *name);

/* Fills an entry for each name, except where the cluster has been deleted since it was listed.
 * Fails only when cancelled or out of memory. */
enum defrag_code dfg_probe_fleet(struct dfg_fleet_entry *entries,
                                 const struct dfg_cluster_names *names, struct dfg_login *login,
                                 const struct defrag_options *options, struct defrag_error *err);

#endif
