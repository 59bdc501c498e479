/* Which finished runs a TTL and a history limit keep, and deleting the rest. */
#include "resources/retention.h"

#include "core/schedule.h"
#include "kube/list.h"
#include "kube/names.h"
#include "resources/status.h"

#include <stdlib.h>
#include <string.h>

/* Which finished runs a TTL and a history limit keep. */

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

/* Lists a cluster's records, and deletes those that retention does not keep. */

/* A record without a final status may be one that another runner is still writing. */
#define ABANDONED_AFTER_SECONDS 3600

struct record {
    struct dfg_past_run run;
    bool prunable, expired;
    char name[254], uid[65];
};

struct records {
    const struct dfg_record_history *history;
    int64_t now;
    struct record *all;
    size_t count, capacity;
};

static struct record read_record(const struct records *records, const cJSON *object)
{
    int64_t ttl = dfg_get_integer(object, "spec.ttlSecondsAfterFinished");
    struct record record = { .run = {
                                 .created_at = dfg_get_time(object, "metadata.creationTimestamp"),
                                 .completed_at = dfg_get_time(object, "status.completedAt"),
                                 .version = strtoull(
                                     dfg_get_string(object, "metadata.resourceVersion"), NULL, 10),
                                 .changed_cluster = dfg_run_changed_cluster(object),
                             } };
    bool ended = dfg_status_is_final(dfg_get(object, "status")) ||
                 dfg_past_run_expired(&record.run, ABANDONED_AFTER_SECONDS, records->now);

    record.prunable = ended && !dfg_get(object, "metadata.deletionTimestamp");
    record.expired =
        dfg_past_run_expired(&record.run, ttl >= 0 ? ttl : records->history->ttl, records->now);
    dfg_format(record.name, sizeof(record.name), "%s", dfg_get_string(object, "metadata.name"));
    dfg_format(record.uid, sizeof(record.uid), "%s", dfg_get_string(object, "metadata.uid"));
    return record;
}

static bool add_record(void *context, const cJSON *object, bool deleted)
{
    struct records *records = context;
    size_t at = 0;

    if (deleted || !dfg_has_string(object, "spec.clusterRef.name", records->history->cluster))
        return true;
    if (records->count == records->capacity) {
        size_t capacity = 2 * records->capacity + 16;
        struct record *all = reallocarray(records->all, capacity, sizeof(*all));

        if (!all)
            return false;
        records->all = all;
        records->capacity = capacity;
    }

    /* A list that starts again shows some records twice, and each must count once. */
    struct record record = read_record(records, object);
    while (at < records->count && strcmp(records->all[at].name, record.name) != 0)
        at++;
    records->all[at] = record;
    records->count += at == records->count;
    return true;
}

static enum dfg_answer delete_record(struct dfg_api *api, const struct records *records,
                                     const struct record *record, struct defrag_error *err)
{
    struct dfg_ref ref = { &dfg_runs, records->history->namespace_name, record->name, record->uid };

    return dfg_api_delete(api, &ref, err);
}

/* live has room for all the records. */
static enum dfg_answer prune(struct dfg_past_run *live, struct dfg_api *api,
                             const struct records *records, struct defrag_error *err)
{
    const char *newest = records->history->newest;
    enum dfg_answer answer = DFG_API_OK;
    size_t count = 0;

    /* Ours comes first, whatever the clocks of other runners said. */
    for (size_t i = 0; i < records->count; i++) {
        records->all[i].run.object = &records->all[i];
        if (strcmp(records->all[i].name, newest) == 0)
            live[count++] = records->all[i].run;
    }

    size_t ours = count;
    for (size_t i = 0; answer == DFG_API_OK && i < records->count; i++) {
        const struct record *record = &records->all[i];

        if (strcmp(record->name, newest) == 0 || !record->prunable)
            continue;
        if (record->expired)
            answer = delete_record(api, records, record, err);
        else
            live[count++] = record->run;
    }
    dfg_sort_newest_first(live + ours, count - ours, records->now);
    for (size_t i = dfg_runs_to_keep(live, count, records->history->limit);
         answer == DFG_API_OK && i < count; i++)
        answer = delete_record(api, records, live[i].object, err);
    return answer;
}

enum defrag_code dfg_record_prune(struct dfg_api *api, const struct dfg_record_history *history,
                                  struct defrag_error *err)
{
    struct records records = { .history = history, .now = dfg_now() };
    struct dfg_listing listing = { .ref = { &dfg_runs, history->namespace_name, NULL, NULL },
                                   .selector = DFG_RECORD_LABEL "=true",
                                   .visit = add_record,
                                   .context = &records };
    struct dfg_past_run *live = NULL;
    enum dfg_answer answer = dfg_api_list(api, &listing, err);

    if (answer == DFG_API_OK && !(live = calloc(records.count + 1, sizeof(*live))))
        dfg_fail_memory(err);

    bool pruned = live && prune(live, api, &records, err) == DFG_API_OK;
    free(live);
    free(records.all);
    return pruned ? DEFRAG_OK : err->code;
}
