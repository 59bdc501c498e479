/* Reads what the advice needs beyond the members' status: the history and the keys. */
#ifndef DFG_SURVEY_H
#define DFG_SURVEY_H

#include "core/diagnosis.h"
#include "sweep/state.h"

/* Searches once, and keeps the result. NULL if it cannot be found. */
const struct dfg_history *dfg_find_history(struct dfg_state *state);

/* Notes in the report how much history is kept and whose it is, and warns if nobody compacts. */
void dfg_survey_history(struct dfg_state *state);

/* Reads keys for a few seconds at most, and only where a defragmentation is not enough.
 * all_keys is a finished scan to use instead, or NULL. */
enum dfg_filling dfg_survey_filling(struct dfg_state *state, const struct dfg_scan *all_keys);

#endif
