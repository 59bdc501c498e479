/* What each command does once the members have been probed. Each fills in the report's result. */
#ifndef DFG_COMMANDS_H
#define DFG_COMMANDS_H

#include "sweep/state.h"

void dfg_status(struct dfg_state *state);
/* The same verdict as far as the probe alone allows. It makes no further call. */
void dfg_status_without_keys(struct dfg_state *state);
void dfg_plan(struct dfg_state *state);
void dfg_run(struct dfg_state *state);
void dfg_hold(struct dfg_state *state);

#endif
