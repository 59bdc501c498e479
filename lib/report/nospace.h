/* The verdict on a cluster that stays read-only, and on a database read from a file. */
#ifndef DFG_REPORT_NOSPACE_H
#define DFG_REPORT_NOSPACE_H

#include "core/findings.h"
#include "report/advice.h"

/* Says why the cluster, as it is or as a plan would leave it, stays under NOSPACE. */
void dfg_explain_nospace(struct dfg_advice *advice, const struct dfg_cluster *cluster);

/* The least that makes room in the report's cluster. */
struct dfg_remedy dfg_remedy_of(const struct dfg_advice *advice);

/* The verdict on the contents of a file. stopped says why no member answered, or is NULL where the
 * user named the file. */
void dfg_conclude_offline(struct dfg_advice *advice, const char *stopped);

#endif
