/* Builds the error for a bad command line. */
#include "usage.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

/* The message may quote what the user typed, so control characters are replaced. */
enum defrag_code bad_usage(struct defrag_error *err, const char *hint, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(err->message, sizeof(err->message), format, args);
    va_end(args);
    for (char *at = err->message; *at; at++)
        if (!isprint((unsigned char)*at))
            *at = '?';
    snprintf(err->hint, sizeof(err->hint), "%s", hint);
    return err->code = DEFRAG_EINVAL;
}
