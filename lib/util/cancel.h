/* The caller's request to stop. */
#ifndef DFG_CANCEL_H
#define DFG_CANCEL_H

#include "defrag.h"

#include <stdatomic.h>

/* Code that waits checks the cancel level at least this often. */
#define DFG_TICK_MS 100

/* Each value is the number of requests that leads to it. */
enum dfg_cancel_level {
    DFG_NOT_CANCELLED = 0,
    DFG_CANCEL_GRACEFUL = 1,  /* Let the member in flight finish, then clean up. */
    DFG_CANCEL_IMMEDIATE = 2, /* Wait for nothing more. */
};

struct defrag_cancel {
    atomic_int requests;
    const struct defrag_cancel *parent; /* Its requests count for this handle too. May be NULL. */
};

/* cancel may be NULL. */
enum dfg_cancel_level dfg_cancel_level_of(const struct defrag_cancel *cancel);
/* Sleeps. Returns false if it woke early because the handle reached this level. */
bool dfg_pause(int64_t ms, const struct defrag_cancel *cancel, enum dfg_cancel_level level);

#endif
