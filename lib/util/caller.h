/* Cancellation, and events for the observer. */
#ifndef DFG_UTIL_CALLER_H
#define DFG_UTIL_CALLER_H

#include "defrag.h"
#include "util/text.h"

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

/* The program that called us: where its events go, and how it asks us to stop. */
struct dfg_caller {
    defrag_observer *observer; /* May be NULL. */
    void *observer_context;
    bool verbose;                       /* It wants DEFRAG_EVENT_DETAIL too. */
    const char *object;                 /* Copied into each event. May be NULL. */
    enum defrag_step step;              /* So is this. */
    const struct defrag_cancel *cancel; /* May be NULL. */
    struct dfg_task *task;              /* Counts the sockets, as in pool.h. May be NULL. */
};

/* member may be NULL. */
void dfg_emit(const struct dfg_caller *caller, enum defrag_event_kind kind, const char *member,
              const char *format, ...) DFG_PRINTF(4, 5);
/* Sends the error's message, then each line of its hint. */
void dfg_emit_error(const struct dfg_caller *caller, enum defrag_event_kind kind,
                    const struct defrag_error *err);

#endif
