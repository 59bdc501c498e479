/* Filling in a struct defrag_error. */
#ifndef DFG_ERROR_H
#define DFG_ERROR_H

#include "util/text.h"

/* Fills err, empties its hint and returns code. */
enum defrag_code dfg_fail(struct defrag_error *err, enum defrag_code code, const char *format, ...)
    DFG_PRINTF(3, 4);
/* Adds a line to the hint and returns err's code. */
enum defrag_code dfg_hint(struct defrag_error *err, const char *format, ...) DFG_PRINTF(2, 3);
enum defrag_code dfg_fail_memory(struct defrag_error *err);

#endif
