/* What the operator should know, though it stops nothing. */
#ifndef DFG_REPORT_WARNINGS_H
#define DFG_REPORT_WARNINGS_H

#include "report/advice.h"
#include "report/report.h"

/* After each probe: of the rule, the versions and an unknown quota. */
void dfg_warn_of_cluster(struct dfg_advice *advice);
/* Before a plan or a run: of a compaction or a deletion that would do nothing. */
void dfg_warn_of_sweep(struct dfg_advice *advice);
/* Of the longest pause to come, once. Until any compaction is allowed for, it is overstated. */
void dfg_warn_of_pauses(struct dfg_advice *advice);
/* Of sizes and learners. The cluster is as it is, or as a plan would leave it. */
void dfg_warn_of_members(struct dfg_advice *advice, const struct dfg_cluster *cluster);
void dfg_warn_of_history(struct dfg_advice *advice, enum dfg_history_finding finding,
                         int64_t revisions, int64_t keys);

/* Warns of each one whose setting was not given in some other way. */
void dfg_warn_of_ignored_variables(struct defrag_report *report,
                                   const struct defrag_options *options);

#endif
