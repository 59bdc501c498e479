/* Schedules as a CronJob reads them. Times are Unix seconds. */
#ifndef DFG_CRON_H
#define DFG_CRON_H

#include "util/zone.h"

struct dfg_cron {
    uint64_t minutes, hours, days, months, weekdays; /* Bit n stands for the value n. */
    bool either_day;             /* Both day fields are restricted, so one match is enough. */
    int64_t every;               /* The seconds of "@every", which stands in for the rest, or 0. */
    const struct dfg_zone *zone; /* Whose clocks the fields refer to. NULL is UTC. */
};

/* Also refuses a time zone, and a schedule that can never fire. */
enum defrag_code dfg_cron_parse(struct dfg_cron *out, const char *text, struct defrag_error *err);

/* The first tick after a time. "@every" counts from that time. A time of day that daylight saving
 * skips has no tick, and one that it repeats has two. */
int64_t dfg_cron_next(const struct dfg_cron *cron, int64_t after);
/* The last tick that is after since and not after now, or DFG_UNKNOWN. */
int64_t dfg_cron_latest(const struct dfg_cron *cron, int64_t since, int64_t now);

#endif
