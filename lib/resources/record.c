/* Storing a run that has already ended. */
#include "resources/record.h"

#include "core/schedule.h"
#include "resources/schema.h"
#include "resources/status.h"

#define MAX_WAIT_MS (60 * DFG_SECOND)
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
static enum defrag_code store(struct record *record, bool disarmed, int64_t wait_ms,
                              struct defrag_error *err)
{
    static enum dfg_answer (*const steps[])(struct record *, struct defrag_error *) = {
        create,
        write_status,
        write_spec,
    };
    const struct dfg_caller *caller = record->api->caller;
    int64_t deadline = dfg_clock_ms() + (wait_ms < MAX_WAIT_MS ? wait_ms : MAX_WAIT_MS);
    int64_t failures = 0;

    for (size_t step = 0; step < DFG_COUNT(steps);) {
        enum dfg_answer answer = steps[step](record, err);
        int64_t pause = dfg_back_off(250, failures, 4 * DFG_SECOND);
        bool transient = answer == DFG_API_TROUBLE || answer == DFG_API_CONFLICT ||
                         (answer == DFG_API_FULL && disarmed);

        if (answer == DFG_API_OK) {
            step++;
        } else if (transient && dfg_clock_ms() + pause < deadline &&
                   dfg_pause(pause, caller->cancel, DFG_CANCEL_GRACEFUL)) {
            if (failures++ == 0)
                dfg_emit(caller, DEFRAG_EVENT_STEP, NULL, "%s; trying again", err->message);
        } else {
            struct defrag_error unused;

            /* A record without a status would look like a run that has yet to start. */
            if (steps[step] == write_status && answer == DFG_API_REFUSED)
                dfg_api_delete(record->api, &record->ref, &unused);
            return err->code;
        }
    }
    return DEFRAG_OK;
}

static void post_events(struct record *record)
{
    const cJSON *rows = dfg_get(record->status, "members"), *row = NULL;

    record->ref.uid = dfg_get_string(record->stored, "metadata.uid");
    cJSON_ArrayForEach (row, rows)
        if (!dfg_event_post_member(record->api, &record->ref, row))
            return;
    dfg_event_post_end(record->api, &record->ref, record->status);
}

enum defrag_code dfg_record_write(struct dfg_api *api, cJSON *run, const char *label,
                                  const struct defrag_report *report, int64_t wait_ms,
                                  struct defrag_error *err)
{
    struct record record = {
        .api = api,
        .ref = { &dfg_runs, dfg_get_string(run, "metadata.namespace"),
                 dfg_get_string(run, "metadata.name"), NULL },
        .run = run,
        .status = dfg_resource_status(report),
    };

    dfg_put_key(run, "metadata.labels", DFG_RECORD_LABEL, cJSON_CreateString(label));
    if (report->compacted_to != DFG_UNKNOWN || report->disarmed)
        dfg_put_key(run, "metadata.annotations", DFG_CHANGED_ANNOTATION,
                    cJSON_CreateString("true"));

    enum defrag_code rc = cJSON_IsObject(run) && record.status
                              ? store(&record, report->disarmed, wait_ms, err)
                              : dfg_fail_memory(err);
    if (rc == DEFRAG_OK) {
        dfg_emit(api->caller, DEFRAG_EVENT_STEP, NULL, "recorded as EtcdDefrag %s/%s",
                 record.ref.namespace_name, record.ref.name);
        post_events(&record);
    }
    cJSON_Delete(record.stored);
    cJSON_Delete(record.status);
    cJSON_Delete(run);
    return rc;
}
