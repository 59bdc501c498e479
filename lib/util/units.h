/* Sizes, shares and durations as people write them. */
#ifndef DFG_UTIL_UNITS_H
#define DFG_UTIL_UNITS_H

#include "defrag.h"

#include <stdbool.h>
#include <stdint.h>

#define DFG_KIB INT64_C(1024)
#define DFG_MIB (1024 * DFG_KIB)
#define DFG_GIB (1024 * DFG_MIB)
#define DFG_SECOND INT64_C(1000) /* Durations are in milliseconds. */

/* A size or time that was not measured or not given. */
#define DFG_UNKNOWN DEFRAG_UNKNOWN

/* A Kubernetes quantity, rounded away from zero. False without digits, or beyond 64 bits. */
bool dfg_parse_quantity(int64_t *bytes, const char *text);
/* A size in a flag: a quantity, or 200MiB, 200MB or 200mi, but no fraction such as 200m. */
bool dfg_parse_size(int64_t *bytes, const char *text);
/* "1%" to "100%", exactly as the resources admit it. */
bool dfg_parse_percent(int64_t *percent, const char *text);
/* A Go duration that is not negative, rounded up to milliseconds. At most ten years. */
bool dfg_parse_duration(int64_t *ms, const char *text);

#endif
