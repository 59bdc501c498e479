/* Which finished runs a history limit keeps. */
#ifndef DFG_RETENTION_H
#define DFG_RETENTION_H

#include "kube/controller/object.h"

/* runs is sorted newest first. Moves those to keep to the front, and returns their number.
 * Runs that changed the cluster have first claim on the limit, and the others fill what is left.
 * The newest is kept too, even as one over the limit, unless the limit is 0. */
size_t dfg_runs_to_keep(struct dfg_object **runs, size_t count, size_t limit);

#endif
