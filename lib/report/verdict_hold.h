/* The verdict of hold. */
#ifndef DFG_VERDICT_HOLD_H
#define DFG_VERDICT_HOLD_H

#include "core/hold.h"
#include "report/advice.h"

/* Words a step that was taken, or one that could not be. */
void dfg_conclude_hold(struct dfg_advice *advice, enum dfg_hold_step step);

#endif
