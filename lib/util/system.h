/* Clocks, the host name and threads. */
#ifndef DFG_UTIL_SYSTEM_H
#define DFG_UTIL_SYSTEM_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Milliseconds on a clock that never steps back, and that runs on while the machine is suspended.
 */
int64_t dfg_clock_ms(void);
/* The wall clock, in Unix seconds. It can step either way. */
int64_t dfg_now(void);

struct dfg_host {
    char name[128]; /* Empty if it cannot be read. */
};

struct dfg_host dfg_this_host(void);

/* Returns false when out of memory or threads. */
bool dfg_start_thread(pthread_t *thread, void *(*run)(void *), void *context);
/* The same for a thread that nobody joins. */
bool dfg_start_detached(void *(*run)(void *), void *context);

#endif
