/* Reads what the advice needs beyond the members' status: the history and the contents. */
#ifndef DFG_SWEEP_SURVEY_H
#define DFG_SWEEP_SURVEY_H

#include "core/findings.h"
#include "sweep/state.h"

/* Notes in the report how much history is kept and whose it is, and warns if nobody compacts. */
void dfg_survey_history(struct dfg_state *state);

/* The same, only if this run is to compact under NOSPACE. Afterwards it would be too late to see
 * that nobody else compacts. */
void dfg_survey_history_before_rescue(struct dfg_state *state);

/* Makes the pass over the database's pages, and fills in the report's contents and what the cluster
 * has foretold. Returns false, with the cause in the report, if that fails. */
bool dfg_survey_contents(struct dfg_state *state);
/* For a run that leaves NOSPACE on: makes the pass if the verdict needs it, or needs it anew. */
void dfg_survey_leftovers(struct dfg_state *state);

#endif
