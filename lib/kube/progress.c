#include "kube/progress.h"

#include "kube/announce.h"

#include <string.h>

#define MAX_CONFLICTS 3

static const char *runner_of(const cJSON *run)
{
    return dfg_as_string(dfg_get_key(run, "metadata.annotations", DFG_RUNNER_ANNOTATION));
}

void dfg_progress_init(struct dfg_progress *progress, struct dfg_task *task)
{
    int64_t started_at = dfg_get_time(task->object, "status.startedAt");

    *progress = (struct dfg_progress){
        .task = task,
        .earlier = cJSON_Duplicate(dfg_get(task->object, "status"), true),
        .started_at = started_at == DFG_UNKNOWN ? dfg_now() : started_at,
    };
    dfg_format(progress->runner, sizeof(progress->runner), "%s", runner_of(task->object));
}

void dfg_progress_release(struct dfg_progress *progress)
{
    cJSON_Delete(progress->earlier);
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

bool dfg_progress_has_done(const struct dfg_progress *progress, const char *member)
{
    return is_done(row_of(progress->earlier, member));
}

struct dfg_condition dfg_progress_condition(const struct dfg_progress *progress)
{
    return dfg_condition_of(dfg_get(progress->task->object, "status"), DFG_RUN_CONDITION);
}

/* The members that were done earlier come first, as they were recorded then. */
static void add_earlier(cJSON *status, const struct dfg_progress *progress)
{
    const cJSON *old_rows = dfg_get(progress->earlier, "members"), *row = NULL;
    cJSON *new_rows = cJSON_DetachItemFromObjectCaseSensitive(status, "members");
    int64_t done = 0;

    cJSON_ArrayForEach (row, old_rows) {
        if (is_done(row) || !new_rows)
            dfg_push(status, "members", cJSON_Duplicate(row, true));
        done += is_done(row);
    }
    cJSON_ArrayForEach (row, new_rows) {
        if (dfg_progress_has_done(progress, dfg_get_string(row, "name")))
            continue;
        dfg_push(status, "members", cJSON_Duplicate(row, true));
        done += is_done(row);
    }
    dfg_put_integer(status, "defragmented", done);
    cJSON_Delete(new_rows);
}

cJSON *dfg_progress_status(const struct dfg_progress *progress, const char *phase, bool holds,
                           const char *reason, const char *message)
{
    const struct dfg_task *task = progress->task;
    cJSON *status = task->report ? dfg_resource_status(task->report) : cJSON_CreateObject();
    struct dfg_condition stored = dfg_progress_condition(progress);
    struct dfg_condition condition = { holds, reason, message, dfg_now(), task->generation };

    if (!phase)
        phase = dfg_has_string(task->object, "status.phase", "Running") ? "Running" : "Pending";
    dfg_put_string(status, "phase", phase);
    dfg_put_time(status, "startedAt", progress->started_at);
    if (dfg_status_is_final(status))
        dfg_put_time(status, "completedAt", condition.since);
    else
        cJSON_DeleteItemFromObjectCaseSensitive(status, "completedAt");
    add_earlier(status, progress);
    dfg_put_condition(status, DFG_RUN_CONDITION, condition, &stored);
    return status;
}

bool dfg_progress_refresh(struct dfg_progress *progress)
{
    struct dfg_task *task = progress->task;

    if (!dfg_task_fetch(task) || dfg_status_is_final(dfg_get(task->object, "status")))
        return false;

    const char *runner = runner_of(task->object);
    return strcmp(runner, task->shared->lease.runner) == 0 || strcmp(runner, progress->runner) == 0;
}

/* Takes over the body. Every write names the version, so two runners cannot both succeed. */
static bool patch(struct dfg_progress *progress, cJSON *body)
{
    struct dfg_task *task = progress->task;
    enum dfg_answer answer = DFG_API_CONFLICT;

    for (int tries = 0; answer == DFG_API_CONFLICT && tries < MAX_CONFLICTS; tries++) {
        if (tries > 0 && !dfg_progress_refresh(progress))
            break;
        answer = dfg_api_patch(&task->object, &task->api, &task->ref,
                               dfg_get_string(task->object, "metadata.resourceVersion"),
                               cJSON_Duplicate(body, true), &task->result);
    }
    cJSON_Delete(body);
    progress->api_full = answer == DFG_API_FULL;
    task->gone |= answer == DFG_API_ABSENT;
    if (answer == DFG_API_OK || task->gone)
        task->result = (struct defrag_error){ 0 };
    return answer == DFG_API_OK;
}

bool dfg_progress_claim(struct dfg_progress *progress, const struct dfg_target *target)
{
    struct dfg_task *task = progress->task;

    if (strcmp(runner_of(task->object), task->shared->lease.runner) == 0)
        return true;

    cJSON *body = cJSON_CreateObject();
    dfg_put_key(body, "metadata.annotations", DFG_RUNNER_ANNOTATION,
                cJSON_CreateString(task->shared->lease.runner));
    if (!dfg_get(task->object, "metadata.ownerReferences"))
        dfg_target_adopt(body, target);
    return patch(progress, body);
}

static void announce_changes(struct dfg_task *task, const cJSON *before, const cJSON *after)
{
    struct dfg_condition condition = dfg_condition_of(after, DFG_RUN_CONDITION);
    const cJSON *rows = dfg_get(after, "members"), *row = NULL;

    cJSON_ArrayForEach (row, rows)
        if (!dfg_has_string(row_of(before, dfg_get_string(row, "name")), "outcome",
                            dfg_get_string(row, "outcome")) &&
            !dfg_announce_member(&task->api, &task->ref, row))
            return;
    if (dfg_status_is_final(after))
        dfg_announce_end(&task->api, &task->ref, after);
    else if (!condition.holds &&
             strcmp(condition.reason, dfg_condition_of(before, DFG_RUN_CONDITION).reason) != 0)
        dfg_announce(&task->api, &task->ref, DFG_WARNING, "DefragDeferred", "%.*s",
                     (int)strcspn(condition.message, "\n"), condition.message);
}

bool dfg_progress_write(struct dfg_progress *progress, cJSON *status)
{
    struct dfg_task *task = progress->task;
    cJSON *before = cJSON_Duplicate(dfg_get(task->object, "status"), true);
    cJSON *body = cJSON_CreateObject();

    dfg_put(body, "status", cJSON_Duplicate(status, true));

    bool written = patch(progress, body);
    if (written)
        announce_changes(task, before, status);
    cJSON_Delete(before);
    cJSON_Delete(task->unwritten);
    task->unwritten = NULL;
    if (!written && task->result.code != DEFRAG_OK)
        task->unwritten = status;
    else
        cJSON_Delete(status);
    return written;
}
