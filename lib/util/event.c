/* Formats events and hands them to the observer. */
#include "util/event.h"

#include <string.h>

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
