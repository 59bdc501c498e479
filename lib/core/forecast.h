/* Forecasts, and the record of the last sweep. */
#ifndef DFG_CORE_FORECAST_H
#define DFG_CORE_FORECAST_H

#include "core/cluster.h"

/* Bytes of live data copied per second, where nothing has been measured. */
#define DFG_USUAL_RATE (100 * DFG_MIB)

/* For a defragmentation that leaves a file of this size. */
struct dfg_forecast dfg_forecast_for(const struct dfg_cluster *cluster,
                                     const struct dfg_member *member, int64_t size);

/* When the first member reaches its quota, if its data keeps growing as it has since the last
 * sweep. Times are Unix seconds. Returns DFG_UNKNOWN if that sweep is under a day old, nothing has
 * grown, the cluster is full already, or the answer is over ten years away. */
int64_t dfg_forecast_quota(const struct dfg_cluster *cluster, int64_t now);

/* Such as "the default rate of 100 MiB/s". */
const char *dfg_basis_words(enum defrag_basis basis);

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
