/* Which finished runs a history limit keeps. */
#include "kube/resources/retention.h"

size_t dfg_runs_to_keep(struct dfg_object **runs, size_t count, size_t limit)
{
    size_t changed = 0, kept = 0;

    if (limit == 0)
        return 0;
    for (size_t i = 0; i < count; i++)
        changed += runs[i]->run.changed_cluster;

    size_t room_for_changed = limit, room_for_idle = changed < limit ? limit - changed : 0;
    for (size_t i = 0; i < count; i++) {
        struct dfg_object *run = runs[i];
        size_t *room = run->run.changed_cluster ? &room_for_changed : &room_for_idle;

        if (*room > 0)
            --*room;
        else if (i > 0)
            continue;
        runs[i] = runs[kept];
        runs[kept++] = run;
    }
    return kept;
}
