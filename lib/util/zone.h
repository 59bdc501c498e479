/* Time zones, and their offsets from UTC. */
#ifndef DFG_UTIL_ZONE_H
#define DFG_UTIL_ZONE_H

#include "defrag.h"

#include <stdbool.h>
#include <stdint.h>

struct dfg_zone_offset {
    int64_t seconds; /* East of UTC. */
    int64_t until;   /* The Unix time at which it may next change, or INT64_MAX. */
};

/* When the clocks change: so many seconds after midnight on the week'th such weekday of a month. */
struct dfg_zone_change {
    int month, week, weekday; /* Week 5 is the last, and weekday 0 is Sunday. */
    int64_t seconds;
};

struct dfg_zone_rule {
    int64_t standard, daylight; /* Seconds east of UTC. They are equal without daylight saving. */
    struct dfg_zone_change start, end;
};

/* Time zones. libc can use one only by setting it for the whole process, so we read them ourselves.
 */

struct dfg_zone;

/* Finds a zone such as "Europe/Berlin" in $TZDIR or /usr/share/zoneinfo, and else among those that
 * are built in. A zone is read once, and lasts as long as the process. Safe from any thread. */
enum defrag_code dfg_zone_find(const struct dfg_zone **out, const char *name,
                               struct defrag_error *err);
/* Parses a TZif file (RFC 8536). Returns NULL if it is malformed. Release it with free(). */
struct dfg_zone *dfg_zone_parse(const unsigned char *data, size_t size);
/* The offset in force at a Unix time. A NULL zone is UTC. */
struct dfg_zone_offset dfg_zone_offset_at(const struct dfg_zone *zone, int64_t time);

/* The static build defines this list, and ends it with a NULL name. */
struct dfg_zone_file {
    const char *name;
    const unsigned char *data;
    size_t size;
};
extern const struct dfg_zone_file dfg_builtin_zones[] __attribute__((weak));

#endif
