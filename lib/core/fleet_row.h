/* A cluster's row in the status of a fleet, and the order of the rows. */
#ifndef DFG_FLEET_ROW_H
#define DFG_FLEET_ROW_H

#include "core/cluster.h"
#include "options/settings.h"

/* Sums up a cluster for which status ended with this code and reason. Leaves the strings NULL. */
struct defrag_cluster dfg_fleet_row(const struct dfg_cluster *cluster, enum defrag_code code,
                                    enum dfg_reason reason,
                                    const struct dfg_sweep_settings *settings, int64_t now);

/* As for qsort(): the worse cluster comes first, and names settle a tie. */
int dfg_fleet_row_compare(const struct defrag_cluster *one, const struct defrag_cluster *other);

#endif
