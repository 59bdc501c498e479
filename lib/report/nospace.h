/* The verdict on a cluster that stays read-only. */
#ifndef DFG_NOSPACE_H
#define DFG_NOSPACE_H

#include "core/diagnosis.h"
#include "report/advice.h"

/* Says why the cluster, as it is or as a plan would leave it, stays under NOSPACE. */
void dfg_explain_nospace(struct dfg_advice *advice, const struct dfg_cluster *cluster,
                         enum dfg_filling filling);

#endif
