/* Keeping a saved plan from doing more than it showed. */
#ifndef DFG_RESOURCES_SAVED_PLAN_H
#define DFG_RESOURCES_SAVED_PLAN_H

#include "report/report.h"
#include "resources/spec.h"

/* Writes the command's limits, and what a plan showed, into the run that it prints or records. */
void dfg_saved_plan_put(cJSON *run, const struct defrag_report *report,
                        const struct defrag_options *options, bool spec_has_deadline);

/* Refuses an object if these options would do something else with it than it showed. */
enum defrag_code dfg_saved_plan_check(const cJSON *object, const struct dfg_spec *spec,
                                      const struct defrag_options *options,
                                      struct defrag_error *err);

/* Warns wherever the flags and the manifest disagree, and says which counts. given is the options
 * before the manifest was applied. */
void dfg_saved_plan_warn(struct defrag_report *report, const struct dfg_spec *spec,
                         const struct defrag_options *given);

/* An ended report's advice suggests flags. This adds a hint where the manifest overrules them. */
void dfg_saved_plan_advise(struct defrag_report *report, const struct dfg_spec *spec);

#endif
