/* Telling the caller what is going on, and hearing that it wants us to stop. */
#ifndef DFG_EVENT_H
#define DFG_EVENT_H

#include "options/options.h"
#include "util/text.h"

#include <stdatomic.h>

/* member may be NULL. */
void dfg_emit(const struct defrag_options *options, enum defrag_event_kind kind, const char *member,
              const char *format, ...) DFG_PRINTF(4, 5);

enum dfg_cancel_level { DFG_NOT_CANCELLED, DFG_CANCEL_GRACEFUL, DFG_CANCEL_IMMEDIATE };

struct defrag_cancel {
    atomic_int requests;
    const struct defrag_cancel *parent; /* Its requests reach us too. May be NULL. */
};

/* cancel may be NULL. Whoever waits asks this at least every DFG_TICK_MS. */
enum dfg_cancel_level dfg_cancel_level_of(const struct defrag_cancel *cancel);

#define DFG_TICK_MS 100

#endif
