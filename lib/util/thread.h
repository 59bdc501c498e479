/* Threads for blocking calls that cannot be interrupted. */
#ifndef DFG_THREAD_H
#define DFG_THREAD_H

#include <stdbool.h>

/* Starts a thread that nobody joins. Returns false when out of memory or threads. */
bool dfg_start_detached(void *(*run)(void *), void *context);

#endif
