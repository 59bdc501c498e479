/* Which finished runs a TTL and a history limit keep. */
#include "kube/resources/retention.h"

#include "core/schedule.h"

#include <stdlib.h>

/* Returns DFG_UNKNOWN if all its times come from a clock that was ahead. */
static int64_t ended_at(const struct dfg_past_run *run, int64_t now)
{
    if (run->completed_at != DFG_UNKNOWN && !dfg_is_future(run->completed_at, now))
        return run->completed_at;
    return dfg_is_future(run->created_at, now) ? DFG_UNKNOWN : run->created_at;
}

bool dfg_past_run_expired(const struct dfg_past_run *run, int64_t ttl, int64_t now)
{
    return ttl >= 0 && ended_at(run, now) != DFG_UNKNOWN && now - ended_at(run, now) >= ttl;
}

static int newest_first(const void *left, const void *right, void *context)
{
    const struct dfg_past_run *a = left, *b = right;
    int64_t now = *(const int64_t *)context;

    if (ended_at(a, now) != ended_at(b, now))
        return ended_at(a, now) > ended_at(b, now) ? -1 : 1;
    return (a->version < b->version) - (a->version > b->version);
}

void dfg_sort_newest_first(struct dfg_past_run *runs, size_t count, int64_t now)
{
    qsort_r(runs, count, sizeof(*runs), newest_first, &now);
}

size_t dfg_runs_to_keep(struct dfg_past_run *runs, size_t count, size_t limit)
{
    size_t changed = 0, kept = 0;

    if (limit == 0)
        return 0;
    for (size_t i = 0; i < count; i++)
        changed += runs[i].changed_cluster;

    size_t room_for_changed = limit, room_for_idle = changed < limit ? limit - changed : 0;
    for (size_t i = 0; i < count; i++) {
        struct dfg_past_run run = runs[i];
        size_t *room = run.changed_cluster ? &room_for_changed : &room_for_idle;

        if (*room > 0)
            --*room;
        else if (i > 0)
            continue;
        runs[i] = runs[kept];
        runs[kept++] = run;
    }
    return kept;
}
