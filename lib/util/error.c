/* Writes an error's message and hint. */
#include "util/error.h"

#include <string.h>

enum defrag_code dfg_fail(struct defrag_error *err, enum defrag_code code, const char *format, ...)
{
    char message[sizeof(err->message)]; /* An argument may be the old message. */
    va_list args;

    va_start(args, format);
    dfg_vformat(message, sizeof(message), format, args);
    va_end(args);
    memcpy(err->message, message, strlen(message) + 1);
    err->code = code;
    err->hint[0] = '\0';
    return code;
}

enum defrag_code dfg_hint(struct defrag_error *err, const char *format, ...)
{
    size_t used = strlen(err->hint);
    va_list args;

    if (used > 0 && used + 1 < sizeof(err->hint))
        err->hint[used++] = '\n';
    va_start(args, format);
    dfg_vformat(err->hint + used, sizeof(err->hint) - used, format, args);
    va_end(args);
    return err->code;
}

enum defrag_code dfg_fail_memory(struct defrag_error *err)
{
    return dfg_fail(err, DEFRAG_ENOMEM, "out of memory");
}
