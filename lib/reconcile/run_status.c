/* Claiming a run, and writing its status and Events. */
#include "reconcile/run_status.h"

#include "resources/status.h"

#include <string.h>
#include <unistd.h>

#define MAX_CONFLICTS 3

/* What an attempt leaves in the status for the later ones, besides the members. */
static const char *const lasting_fields[] = { "clusterID", "snapshot", "compactionLimit",
                                              "compactedToRevision" };

static const char *runner_of(const cJSON *run)
{
    return dfg_as_string(dfg_get_key(run, "metadata.annotations", DFG_RUNNER_ANNOTATION));
}

static cJSON *row_of(const cJSON *status, const char *name)
{
    const cJSON *rows = dfg_get(status, "members");
    cJSON *row = NULL;

    cJSON_ArrayForEach (row, rows)
        if (dfg_has_string(row, "name", name))
            break;
    return row;
}

static bool is_done(const cJSON *row)
{
    return dfg_has_string(row, "outcome", "Defragmented");
}

/* Another reconciler may have done members since we failed to write. */
static void add_stored_members(cJSON *unwritten, const cJSON *stored)
{
    const cJSON *rows = dfg_get(stored, "members"), *row = NULL;

    cJSON_ArrayForEach (row, rows) {
        cJSON *ours = row_of(unwritten, dfg_get_string(row, "name"));

        if (!is_done(row) || is_done(ours))
            continue;
        cJSON_Delete(cJSON_DetachItemViaPointer(dfg_get(unwritten, "members"), ours));
        dfg_push(unwritten, "members", cJSON_Duplicate(row, true));
    }
}

void dfg_run_status_init(struct dfg_run_status *run_status, struct dfg_worker *worker)
{
    const cJSON *stored = dfg_get(worker->object, "status");
    cJSON *earlier = cJSON_Duplicate(worker->unwritten ? worker->unwritten : stored, true);
    int64_t started_at = dfg_get_time(earlier, "startedAt"), now = dfg_now();

    *run_status = (struct dfg_run_status){
        .worker = worker,
        .earlier = earlier,
        .started_at =
            started_at == DFG_UNKNOWN || dfg_is_future(started_at, now) ? now : started_at,
    };
    if (worker->unwritten)
        add_stored_members(earlier, stored);
    dfg_format(run_status->runner, sizeof(run_status->runner), "%s", runner_of(worker->object));
}

void dfg_run_status_release(struct dfg_run_status *run_status)
{
    cJSON_Delete(run_status->earlier);
}

bool dfg_run_status_has_done(const struct dfg_run_status *run_status, const char *member)
{
    return is_done(row_of(run_status->earlier, member));
}

/* The name now leads to another cluster. In a merge patch, only null removes a field. */
static void forget_other_cluster(cJSON *earlier, const char *cluster_id)
{
    if (!dfg_get(earlier, "clusterID") || dfg_has_string(earlier, "clusterID", cluster_id))
        return;
    for (size_t i = 0; i < DFG_COUNT(lasting_fields); i++)
        dfg_put(earlier, lasting_fields[i], cJSON_CreateNull());
}

void dfg_run_status_resume(struct dfg_run_status *run_status, struct dfg_progress *progress)
{
    struct dfg_sweep_settings *settings = &run_status->worker->options.sweep;
    struct defrag_report *report = run_status->worker->report;

    forget_other_cluster(run_status->earlier, report->cluster.id_text);

    const char *snapshot = dfg_get_string(run_status->earlier, "snapshot");
    int64_t limit = dfg_get_integer(run_status->earlier, "compactionLimit");

    report->compacted_to = dfg_get_integer(run_status->earlier, "compactedToRevision");
    progress->compacted = report->compacted_to != DFG_UNKNOWN;
    /* The compaction may have gone unrecorded. Repeated with this limit, it discards nothing. */
    if (limit > 0 && (!settings->compact_at_most || limit < settings->compact_at_most))
        settings->compact_at_most = limit;

    /* History is discarded only while we can see the file that holds it. */
    bool will_compact = settings->compaction && !progress->compacted;
    if (!*snapshot || (will_compact && (limit <= 0 || access(snapshot, F_OK) != 0)))
        return;
    progress->snapshot_saved = true;
    progress->snapshot_revision = limit;
    dfg_format(report->snapshot, sizeof(report->snapshot), "%s", snapshot);
}

void dfg_run_status_limit_compaction(struct dfg_run_status *run_status, int64_t revision)
{
    int64_t earlier = dfg_get_integer(run_status->earlier, "compactionLimit");

    run_status->compaction_limit = earlier > 0 && earlier < revision ? earlier : revision;
}

struct dfg_condition dfg_run_status_condition(const struct dfg_run_status *run_status)
{
    return dfg_condition_of(dfg_get(run_status->worker->object, "status"), DFG_RUN_CONDITION);
}

/* The members that were done earlier come first, as they were recorded then. */
static void add_earlier(cJSON *status, const struct dfg_run_status *run_status)
{
    const cJSON *old_rows = dfg_get(run_status->earlier, "members"), *row = NULL;
    cJSON *new_rows = cJSON_DetachItemFromObjectCaseSensitive(status, "members");
    int64_t done = 0;

    cJSON_ArrayForEach (row, old_rows) {
        if (is_done(row) || !new_rows)
            dfg_push(status, "members", cJSON_Duplicate(row, true));
        done += is_done(row);
    }
    cJSON_ArrayForEach (row, new_rows) {
        if (dfg_run_status_has_done(run_status, dfg_get_string(row, "name")))
            continue;
        dfg_push(status, "members", cJSON_Duplicate(row, true));
        done += is_done(row);
    }
    dfg_put_integer(status, "defragmented", done);
    cJSON_Delete(new_rows);
}

static void add_lasting_fields(cJSON *status, const struct dfg_run_status *run_status)
{
    if (run_status->compaction_limit > 0)
        dfg_put_integer(status, "compactionLimit", run_status->compaction_limit);
    for (size_t i = 0; i < DFG_COUNT(lasting_fields); i++) {
        const char *name = lasting_fields[i];
        const cJSON *earlier = cJSON_GetObjectItemCaseSensitive(run_status->earlier, name);

        if (earlier && !dfg_get(status, name))
            dfg_put(status, name, cJSON_Duplicate(earlier, true));
    }
}

cJSON *dfg_run_status_tree(const struct dfg_run_status *run_status, const char *phase, bool holds,
                           const char *reason, const char *message)
{
    const struct dfg_worker *worker = run_status->worker;
    cJSON *status = worker->report ? dfg_resource_status(worker->report) : cJSON_CreateObject();
    struct dfg_condition stored = dfg_run_status_condition(run_status);
    struct dfg_condition condition = { holds, reason, message, dfg_now(), worker->generation };
    /* The run may have been started by a reconciler whose clock is a little ahead of ours. */
    int64_t completed_at =
        condition.since > run_status->started_at ? condition.since : run_status->started_at;

    if (!phase)
        phase = dfg_has_string(worker->object, "status.phase", "Running") ||
                        dfg_has_string(run_status->earlier, "phase", "Running")
                    ? "Running"
                    : "Pending";
    dfg_put_string(status, "phase", phase);
    dfg_put_time(status, "startedAt", run_status->started_at);
    if (dfg_status_is_final(status))
        dfg_put_time(status, "completedAt", completed_at);
    else
        cJSON_DeleteItemFromObjectCaseSensitive(status, "completedAt");
    add_earlier(status, run_status);
    add_lasting_fields(status, run_status);
    dfg_put_condition(status, DFG_RUN_CONDITION, condition, &stored);
    return status;
}

bool dfg_run_status_refresh(struct dfg_run_status *run_status)
{
    struct dfg_worker *worker = run_status->worker;

    if (!dfg_worker_fetch(worker) || dfg_status_is_final(dfg_get(worker->object, "status")))
        return false;

    const char *runner = runner_of(worker->object);
    if (strcmp(runner, worker->shared->lease.runner) == 0)
        return true;
    return strcmp(runner, run_status->runner) == 0 &&
           !(run_status->rival_waits &&
             strcmp(dfg_run_status_condition(run_status).reason, "Running") == 0);
}

/* Takes over the body. Every write names the version, so two runners cannot both succeed. */
static bool patch(struct dfg_run_status *run_status, cJSON *body)
{
    struct dfg_worker *worker = run_status->worker;
    enum dfg_answer answer = DFG_API_CONFLICT;

    for (int tries = 0; answer == DFG_API_CONFLICT && tries < MAX_CONFLICTS; tries++) {
        if (tries > 0 && !dfg_run_status_refresh(run_status))
            break;
        answer = dfg_api_patch(&worker->object, &worker->api, &worker->ref,
                               dfg_get_string(worker->object, "metadata.resourceVersion"),
                               cJSON_Duplicate(body, true), &worker->result);
    }
    cJSON_Delete(body);
    run_status->api_full = answer == DFG_API_FULL;
    worker->gone |= answer == DFG_API_ABSENT;
    if (answer == DFG_API_OK || worker->gone)
        worker->result = (struct defrag_error){ 0 };
    return answer == DFG_API_OK;
}

bool dfg_run_status_claim(struct dfg_run_status *run_status, const struct dfg_target *target)
{
    struct dfg_worker *worker = run_status->worker;

    if (strcmp(runner_of(worker->object), worker->shared->lease.runner) == 0)
        return true;

    cJSON *body = cJSON_CreateObject();
    dfg_put_key(body, "metadata.annotations", DFG_RUNNER_ANNOTATION,
                cJSON_CreateString(worker->shared->lease.runner));
    if (!dfg_get(worker->object, "metadata.ownerReferences"))
        dfg_target_adopt(body, target);
    if (!patch(run_status, body))
        return false;
    dfg_format(run_status->runner, sizeof(run_status->runner), "%s", worker->shared->lease.runner);
    return true;
}

static void post_events(struct dfg_worker *worker, const cJSON *before, const cJSON *after)
{
    struct dfg_condition condition = dfg_condition_of(after, DFG_RUN_CONDITION);
    const cJSON *rows = dfg_get(after, "members"), *row = NULL;

    cJSON_ArrayForEach (row, rows)
        if (!dfg_has_string(row_of(before, dfg_get_string(row, "name")), "outcome",
                            dfg_get_string(row, "outcome")) &&
            !dfg_event_post_member(&worker->api, &worker->ref, row))
            return;
    if (dfg_status_is_final(after))
        dfg_event_post_end(&worker->api, &worker->ref, after);
    else if (!condition.holds &&
             strcmp(condition.reason, dfg_condition_of(before, DFG_RUN_CONDITION).reason) != 0)
        dfg_event_post(&worker->api, &worker->ref, DFG_WARNING, "DefragDeferred", "%.*s",
                       (int)strcspn(condition.message, "\n"), condition.message);
}

bool dfg_run_status_write(struct dfg_run_status *run_status, cJSON *status)
{
    struct dfg_worker *worker = run_status->worker;
    cJSON *before = cJSON_Duplicate(dfg_get(worker->object, "status"), true);
    cJSON *body = cJSON_CreateObject();

    dfg_put(body, "status", cJSON_Duplicate(status, true));

    bool written = patch(run_status, body);
    if (written)
        post_events(worker, before, status);
    cJSON_Delete(before);
    cJSON_Delete(worker->unwritten);
    worker->unwritten = NULL;
    if (!written && worker->result.code != DEFRAG_OK)
        worker->unwritten = status;
    else
        cJSON_Delete(status);
    return written;
}

bool dfg_run_status_edit(struct dfg_run_status *run_status, cJSON *body)
{
    if (!patch(run_status, body))
        return false;
    run_status->worker->generation =
        dfg_get_integer(run_status->worker->object, "metadata.generation");
    return true;
}
