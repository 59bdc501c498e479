/* Storing a run that has already ended, and deleting old records. */
#include "kube/resources/record.h"

#include "kube/resources/events.h"
#include "kube/resources/retention.h"

#include <stdlib.h>
#include <string.h>

#define MAX_PATIENCE (60 * DFG_SECOND)
/* Creation drops the status, and Cozystack's controller carries out whatever has none. */
#define NEVER_DUE "7Ei"

struct record {
    struct dfg_api *api;
    struct dfg_ref ref;
    cJSON *run, *status;
    cJSON *stored;
};

static enum dfg_answer create(struct record *record, struct defrag_error *err)
{
    cJSON *body = dfg_resource_new(DFG_RUN_KIND);

    dfg_put_copy(body, "metadata", dfg_get(record->run, "metadata"));
    dfg_put_copy(body, "spec.clusterRef", dfg_get(record->run, "spec.clusterRef"));
    dfg_put_string(body, "spec.rule.freeSpaceAbove", NEVER_DUE);

    /* The name is ours alone, so what exists is an earlier try whose reply was lost. */
    enum dfg_answer answer = dfg_api_create(NULL, record->api, &record->ref, body, err);
    if (answer == DFG_API_CONFLICT)
        return DFG_API_OK;
    if (dfg_api_unless_unserved(record->api, &dfg_runs, answer) != answer)
        dfg_hint(err, "Also install the missing CRD: "
                      "kubectl create -f examples/kubernetes/crds/etcddefrags.yaml");
    return answer;
}

static enum dfg_answer write_status(struct record *record, struct defrag_error *err)
{
    cJSON *body = cJSON_CreateObject();

    dfg_put_copy(body, "status", record->status);
    return dfg_api_patch(&record->stored, record->api, &record->ref, NULL, body, err);
}

static enum dfg_answer write_spec(struct record *record, struct defrag_error *err)
{
    cJSON *body = cJSON_CreateObject();

    dfg_put_copy(body, "spec", dfg_get(record->run, "spec"));
    if (!dfg_get(body, "spec.rule"))
        dfg_put(body, "spec.rule", cJSON_CreateNull());
    else if (!dfg_get(body, "spec.rule.freeSpaceAbove"))
        dfg_put(body, "spec.rule.freeSpaceAbove", cJSON_CreateNull());

    /* Once it is finished, a history limit may delete it at any time. */
    enum dfg_answer answer = dfg_api_patch(NULL, record->api, &record->ref, NULL, body, err);
    return answer == DFG_API_ABSENT ? DFG_API_OK : answer;
}

/* A full API server is worth waiting for only if this run has just ended a NOSPACE alarm. */
static enum defrag_code take_steps(struct record *record, bool disarmed, struct defrag_error *err)
{
    static enum dfg_answer (*const steps[])(struct record *, struct defrag_error *) = {
        create,
        write_status,
        write_spec,
    };
    const struct defrag_options *options = record->api->options;
    int64_t deadline =
        dfg_clock_ms() + (options->sweep.wait < MAX_PATIENCE ? options->sweep.wait : MAX_PATIENCE);
    int64_t failures = 0;

    for (size_t step = 0; step < DFG_COUNT(steps);) {
        enum dfg_answer answer = steps[step](record, err);
        int64_t pause = dfg_back_off(250, failures, 4 * DFG_SECOND);
        bool may_pass = answer == DFG_API_TROUBLE || answer == DFG_API_CONFLICT ||
                        (answer == DFG_API_FULL && disarmed);

        if (answer == DFG_API_OK) {
            step++;
        } else if (may_pass && dfg_clock_ms() + pause < deadline &&
                   dfg_pause(pause, options->caller.cancel, DFG_CANCEL_GRACEFUL)) {
            if (failures++ == 0)
                dfg_emit(&options->caller, DEFRAG_EVENT_STEP, NULL, "%s; trying again",
                         err->message);
        } else {
            struct defrag_error unused;

            /* Without its status it would say nothing, and look like a request. */
            if (steps[step] == write_status && answer == DFG_API_REFUSED)
                dfg_api_delete(record->api, &record->ref, &unused);
            return err->code;
        }
    }
    return DEFRAG_OK;
}

static void ask_caller(struct record *record)
{
    const cJSON *rows = dfg_get(record->status, "members"), *row = NULL;

    record->ref.uid = dfg_get_string(record->stored, "metadata.uid");
    cJSON_ArrayForEach (row, rows)
        if (!dfg_event_post_member(record->api, &record->ref, row))
            return;
    dfg_event_post_end(record->api, &record->ref, record->status);
}

enum defrag_code dfg_record_write(struct dfg_api *api, cJSON *run, const char *mark,
                                  const struct defrag_report *report, struct defrag_error *err)
{
    struct record record = {
        .api = api,
        .ref = { &dfg_runs, dfg_get_string(run, "metadata.namespace"),
                 dfg_get_string(run, "metadata.name"), NULL },
        .run = run,
        .status = dfg_resource_status(report),
    };

    dfg_put_key(run, "metadata.labels", DFG_RECORD_LABEL, cJSON_CreateString(mark));
    if (report->compacted_to != DFG_UNKNOWN || report->disarmed)
        dfg_put_key(run, "metadata.annotations", DFG_CHANGED_ANNOTATION,
                    cJSON_CreateString("true"));

    enum defrag_code rc = cJSON_IsObject(run) && record.status
                              ? take_steps(&record, report->disarmed, err)
                              : dfg_fail_memory(err);
    if (rc == DEFRAG_OK) {
        dfg_emit(&api->options->caller, DEFRAG_EVENT_STEP, NULL, "recorded as EtcdDefrag %s/%s",
                 record.ref.namespace_name, record.ref.name);
        ask_caller(&record);
    }
    cJSON_Delete(record.stored);
    cJSON_Delete(record.status);
    cJSON_Delete(run);
    return rc;
}

static bool is_prunable(const struct dfg_object *record, const char *cluster, int64_t now)
{
    /* Another runner may be between its creation and its status. */
    bool settled = record->run.finished || dfg_run_expired(record, 3600, now);

    return settled && record->keeper != DFG_GOING && strcmp(record->cluster, cluster) == 0;
}

static bool has_expired(const struct dfg_object *record, const struct defrag_options *options,
                        int64_t now)
{
    int64_t ttl =
        options->command.ttl == DFG_UNKNOWN ? DFG_UNKNOWN : options->command.ttl / DFG_SECOND;

    return dfg_run_expired(record, record->run.ttl >= 0 ? record->run.ttl : ttl, now);
}

/* As with a policy, a TTL replaces the default limit. The newest record always stays. */
static size_t history_limit(const struct defrag_options *options)
{
    if (options->command.ttl != DFG_UNKNOWN &&
        dfg_option_source(options, "history-limit") == DFG_DEFAULT)
        return SIZE_MAX;
    return options->command.history_limit > 1 ? (size_t)options->command.history_limit : 1;
}

/* live has room for all the records. */
static enum dfg_answer prune(struct dfg_object **live, const struct dfg_cache *records,
                             struct dfg_api *api, const char *newest, struct defrag_error *err)
{
    enum dfg_answer answer = DFG_API_OK;
    int64_t now = dfg_now();
    size_t count = 0;

    /* Ours comes first, whatever the clocks of other runners said. */
    for (size_t i = 0; i < records->count; i++)
        if (strcmp(records->objects[i]->ref.name, newest) == 0)
            live[count++] = records->objects[i];

    size_t ours = count;
    for (size_t i = 0; answer == DFG_API_OK && i < records->count; i++) {
        struct dfg_object *record = records->objects[i];

        if (strcmp(record->ref.name, newest) == 0 ||
            !is_prunable(record, api->options->kube.cluster_name, now))
            continue;
        if (has_expired(record, api->options, now))
            answer = dfg_api_delete(api, &record->ref, err);
        else
            live[count++] = record;
    }
    qsort(live + ours, count - ours, sizeof(struct dfg_object *), dfg_newest_first);
    for (size_t i = dfg_runs_to_keep(live, count, history_limit(api->options));
         answer == DFG_API_OK && i < count; i++)
        answer = dfg_api_delete(api, &live[i]->ref, err);
    return answer;
}

enum defrag_code dfg_record_prune(struct dfg_api *api, const char *newest, struct defrag_error *err)
{
    struct dfg_listing listing = { .ref = { &dfg_runs, api->options->kube.namespace_name, NULL,
                                            NULL },
                                   .selector = DFG_RECORD_LABEL "=true" };
    struct dfg_cache records = { 0 };
    struct dfg_object **live = NULL;
    enum dfg_answer answer = dfg_cache_list(&records, api, &listing, err);

    if (answer == DFG_API_OK && !(live = calloc(records.count + 1, sizeof(struct dfg_object *))))
        dfg_fail_memory(err);

    bool pruned = live && prune(live, &records, api, newest, err) == DFG_API_OK;
    free(live);
    dfg_cache_release(&records);
    return pruned ? DEFRAG_OK : err->code;
}
