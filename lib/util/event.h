/* Sending progress and warnings to the program that called the library. */
#ifndef DFG_EVENT_H
#define DFG_EVENT_H

#include "util/cancel.h"
#include "util/text.h"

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
