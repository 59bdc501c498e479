/* Starting the library's threads. */
#ifndef DFG_THREAD_H
#define DFG_THREAD_H

#include <pthread.h>
#include <stdbool.h>

/* Returns false when out of memory or threads. */
bool dfg_start_thread(pthread_t *thread, void *(*run)(void *), void *context);
/* The same for a thread that nobody joins. */
bool dfg_start_detached(void *(*run)(void *), void *context);

#endif
