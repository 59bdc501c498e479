/* One pass of the main thread over all objects. */
#ifndef DFG_PASS_H
#define DFG_PASS_H

#include "kube/controller/controller.h"

/* Takes in the watches' changes and the workers' results, and acts on each object that needs it. */
void dfg_controller_pass(struct dfg_controller *controller);

#endif
