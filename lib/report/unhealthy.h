/* The words for a voter that closes the gate. */
#ifndef DFG_UNHEALTHY_H
#define DFG_UNHEALTHY_H

#include "core/cluster.h"
#include "options/options.h"

void dfg_explain_unhealthy(const struct dfg_cluster *cluster, const struct defrag_options *options,
                           const struct dfg_member *member, struct defrag_error *why);

#endif
