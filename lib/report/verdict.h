/* The verdict of each command. */
#ifndef DFG_REPORT_VERDICT_H
#define DFG_REPORT_VERDICT_H

#include "core/dry_run.h"
#include "core/step.h"
#include "report/advice.h"

/* Each fills in the report's result and reason. */

/* blocked is what dfg_check_alarms() or dfg_check_health() found. */
void dfg_conclude_unhealthy(struct dfg_advice *advice, struct dfg_step blocked);
void dfg_conclude_status(struct dfg_advice *advice, const struct dfg_dry_run *dry_run);
void dfg_conclude_plan(struct dfg_advice *advice, const struct dfg_dry_run *dry_run);
/* The report holds the reason for which the loop ended. */
void dfg_conclude_run(struct dfg_advice *advice);

/* Words a step that was taken, or one that could not be. */
void dfg_conclude_hold(struct dfg_advice *advice, enum dfg_hold_step step);

#endif
