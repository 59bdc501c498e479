/* Time zones. libc can use one only by setting it for the whole process, so we read them ourselves.
 */
#ifndef DFG_ZONE_H
#define DFG_ZONE_H

#include "util/zone_rule.h"

#include "defrag.h"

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
