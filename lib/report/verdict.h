/* The verdict of each command: its last lines, which say what was found or done and what to do. */
#ifndef DFG_VERDICT_H
#define DFG_VERDICT_H

#include "core/dry_run.h"
#include "report/advice.h"

/* Each fills in the report's result and reason. */

/* blocked is what dfg_check_alarms() or dfg_check_health() found. */
void dfg_conclude_unhealthy(struct dfg_advice *advice, struct dfg_step blocked);
void dfg_conclude_status(struct dfg_advice *advice, const struct dfg_dry_run *dry_run);
void dfg_conclude_plan(struct dfg_advice *advice, const struct dfg_dry_run *dry_run);
/* The report holds the reason for which the loop ended. */
void dfg_conclude_run(struct dfg_advice *advice);

#endif
