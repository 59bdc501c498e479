/* What passes between us and the calling program: its requests to stop, and our events. */
#include "util/caller.h"

#include "util/system.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

/* Counts requests to stop, in a way that is safe in a signal handler. */

_Static_assert(ATOMIC_INT_LOCK_FREE == 2, "cancelling must be safe in a signal handler");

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

bool dfg_pause(int64_t ms, const struct defrag_cancel *cancel, enum dfg_cancel_level level)
{
    for (int64_t end = dfg_clock_ms() + ms; dfg_cancel_level_of(cancel) < level;) {
        int64_t left = end - dfg_clock_ms();

        if (left <= 0)
            return true;
        poll(NULL, 0, left < DFG_TICK_MS ? (int)left : DFG_TICK_MS);
    }
    return false;
}

/* Formats events and hands them to the observer. */

void dfg_emit(const struct dfg_caller *caller, enum defrag_event_kind kind, const char *member,
              const char *format, ...)
{
    char text[1536];
    va_list args;

    if (!caller->observer || (kind == DEFRAG_EVENT_DETAIL && !caller->verbose))
        return;
    va_start(args, format);
    dfg_vformat(text, sizeof(text), format, args);
    va_end(args);

    struct defrag_event event = { kind, text, member, caller->object, 0, 0, caller->step };
    caller->observer(caller->observer_context, &event);
}

void dfg_emit_error(const struct dfg_caller *caller, enum defrag_event_kind kind,
                    const struct defrag_error *err)
{
    dfg_emit(caller, kind, NULL, "%s", err->message);
    for (const char *line = err->hint; *line; line += *line == '\n') {
        size_t length = strcspn(line, "\n");

        dfg_emit(caller, DEFRAG_EVENT_STEP, NULL, "%.*s", (int)length, line);
        line += length;
    }
}
