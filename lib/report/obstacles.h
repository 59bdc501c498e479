/* The words for what keeps a sweep from going on. */
#ifndef DFG_REPORT_OBSTACLES_H
#define DFG_REPORT_OBSTACLES_H

#include "core/decision.h"
#include "options/options.h"

/* Fills *why for a step that stops or waits. */
void dfg_explain_obstacle(struct defrag_error *why, struct dfg_step step,
                          const struct dfg_cluster *cluster, const struct defrag_options *options);

/* Adds a line to the hint with the ways to shrink a learner. */
void dfg_hint_at_learner(struct defrag_error *why, const struct dfg_member *learner);
/* Says why dfg_disk_owner() is NULL. */
void dfg_append_disk_problem(char *out, size_t size, const struct dfg_cluster *cluster);

#endif
