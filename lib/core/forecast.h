/* How long a member will be frozen, and how much free disk it needs. */
#ifndef DFG_FORECAST_H
#define DFG_FORECAST_H

#include "core/cluster.h"

/* Bytes of live data copied per second, where nothing has been measured. */
#define DFG_USUAL_RATE (100 * DFG_MIB)

/* The member must have answered. */
struct dfg_forecast dfg_forecast_for(const struct dfg_cluster *cluster,
                                     const struct dfg_member *member);

/* Such as "the default rate of 100 MiB/s". */
const char *dfg_basis_words(enum defrag_basis basis);

#endif
