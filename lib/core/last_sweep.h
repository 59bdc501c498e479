/* What the last sweep of a cluster measured, and the JSON in which /etcd-defrag/sweep keeps it. */
#ifndef DFG_LAST_SWEEP_H
#define DFG_LAST_SWEEP_H

#include "core/cluster.h"

/* No value that we write is longer, and a longer one is not read. */
#define DFG_LAST_SWEEP_MAX_BYTES 8192

/* Describes this run as the last sweep. A member that it left alone keeps its earlier entry.
 * Returns false if it defragmented no member. */
bool dfg_last_sweep_of_run(struct dfg_last_sweep *out, const struct dfg_cluster *cluster,
                           const char *host);

/* The caller frees the text. Returns NULL when out of memory. */
char *dfg_last_sweep_print(const struct dfg_last_sweep *sweep, const char *cluster_id);
/* A value that is malformed, of another version or from another cluster gives an empty *out. */
void dfg_last_sweep_parse(struct dfg_last_sweep *out, const char *text, size_t length,
                          const char *cluster_id);

#endif
