/* One pass of the main thread over all objects. */
#ifndef DFG_RECONCILE_PASS_H
#define DFG_RECONCILE_PASS_H

#include "reconcile/controller.h"

/* Takes in the watches' changes and the workers' results, and acts on each object that needs it. */
void dfg_controller_pass(struct dfg_controller *controller);

#endif
