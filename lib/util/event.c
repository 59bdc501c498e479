#include "util/event.h"

#include <stdlib.h>

_Static_assert(ATOMIC_INT_LOCK_FREE == 2, "cancelling must be safe in a signal handler");

void dfg_emit(const struct defrag_options *options, enum defrag_event_kind kind, const char *member,
              const char *format, ...)
{
    char text[1536];
    va_list args;

    if (!options->observer || (kind == DEFRAG_EVENT_DETAIL && !options->verbose))
        return;
    va_start(args, format);
    dfg_vformat(text, sizeof(text), format, args);
    va_end(args);

    struct defrag_event event = { kind, text, member, options->object, 0, 0 };
    options->observer(options->observer_context, &event);
}

struct defrag_cancel *defrag_cancel_new(void)
{
    return calloc(1, sizeof(struct defrag_cancel));
}

void defrag_cancel_free(struct defrag_cancel *cancel)
{
    free(cancel);
}

void defrag_cancel_request(struct defrag_cancel *cancel)
{
    if (atomic_load(&cancel->requests) < DFG_CANCEL_IMMEDIATE)
        atomic_fetch_add(&cancel->requests, 1);
}

enum dfg_cancel_level dfg_cancel_level_of(const struct defrag_cancel *cancel)
{
    int most = 0;

    for (; cancel; cancel = cancel->parent) {
        int requests = atomic_load(&cancel->requests);
        if (requests > most)
            most = requests;
    }
    return most >= DFG_CANCEL_IMMEDIATE ? DFG_CANCEL_IMMEDIATE : (enum dfg_cancel_level)most;
}
