/* The POSIX TZ rule that ends a zone's file, such as "CET-1CEST,M3.5.0,M10.5.0/3". */
#ifndef DFG_ZONE_RULE_H
#define DFG_ZONE_RULE_H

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

/* Refuses the day-of-year forms, which no zone of the tz database uses. */
bool dfg_zone_rule_parse(struct dfg_zone_rule *out, const char *text);
struct dfg_zone_offset dfg_zone_rule_offset_at(const struct dfg_zone_rule *rule, int64_t time);

#endif
