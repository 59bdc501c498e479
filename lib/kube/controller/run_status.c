#include "kube/controller/run_status.h"

#include "kube/resources/events.h"

#include <string.h>

#define MAX_CONFLICTS 3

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

void dfg_ledger_init(struct dfg_ledger *ledger, struct dfg_task *task)
{
    const cJSON *stored = dfg_get(task->object, "status");
    cJSON *earlier = cJSON_Duplicate(task->unwritten ? task->unwritten : stored, true);
    int64_t started_at = dfg_get_time(earlier, "startedAt"), now = dfg_now();

    *ledger = (struct dfg_ledger){
        .task = task,
        .earlier = earlier,
        .started_at =
            started_at == DFG_UNKNOWN || dfg_is_future(started_at, now) ? now : started_at,
    };
    if (task->unwritten)
        add_stored_members(earlier, stored);
    dfg_format(ledger->runner, sizeof(ledger->runner), "%s", runner_of(task->object));
}

void dfg_ledger_release(struct dfg_ledger *ledger)
{
    cJSON_Delete(ledger->earlier);
}

bool dfg_ledger_has_done(const struct dfg_ledger *ledger, const char *member)
{
    return is_done(row_of(ledger->earlier, member));
}

struct dfg_condition dfg_ledger_condition(const struct dfg_ledger *ledger)
{
    return dfg_condition_of(dfg_get(ledger->task->object, "status"), DFG_RUN_CONDITION);
}

/* The members that were done earlier come first, as they were recorded then. */
static void add_earlier(cJSON *status, const struct dfg_ledger *ledger)
{
    const cJSON *old_rows = dfg_get(ledger->earlier, "members"), *row = NULL;
    cJSON *new_rows = cJSON_DetachItemFromObjectCaseSensitive(status, "members");
    int64_t done = 0;

    cJSON_ArrayForEach (row, old_rows) {
        if (is_done(row) || !new_rows)
            dfg_push(status, "members", cJSON_Duplicate(row, true));
        done += is_done(row);
    }
    cJSON_ArrayForEach (row, new_rows) {
        if (dfg_ledger_has_done(ledger, dfg_get_string(row, "name")))
            continue;
        dfg_push(status, "members", cJSON_Duplicate(row, true));
        done += is_done(row);
    }
    dfg_put_integer(status, "defragmented", done);
    cJSON_Delete(new_rows);
}

cJSON *dfg_ledger_status(const struct dfg_ledger *ledger, const char *phase, bool holds,
                         const char *reason, const char *message)
{
    const struct dfg_task *task = ledger->task;
    cJSON *status = task->report ? dfg_resource_status(task->report) : cJSON_CreateObject();
    struct dfg_condition stored = dfg_ledger_condition(ledger);
    struct dfg_condition condition = { holds, reason, message, dfg_now(), task->generation };

    if (!phase)
        phase = dfg_has_string(task->object, "status.phase", "Running") ||
                        dfg_has_string(ledger->earlier, "phase", "Running")
                    ? "Running"
                    : "Pending";
    dfg_put_string(status, "phase", phase);
    dfg_put_time(status, "startedAt", ledger->started_at);
    if (dfg_status_is_final(status))
        dfg_put_time(status, "completedAt", condition.since);
    else
        cJSON_DeleteItemFromObjectCaseSensitive(status, "completedAt");
    add_earlier(status, ledger);
    dfg_put_condition(status, DFG_RUN_CONDITION, condition, &stored);
    return status;
}

bool dfg_ledger_refresh(struct dfg_ledger *ledger)
{
    struct dfg_task *task = ledger->task;

    if (!dfg_task_fetch(task) || dfg_status_is_final(dfg_get(task->object, "status")))
        return false;

    const char *runner = runner_of(task->object);
    if (strcmp(runner, task->shared->lease.runner) == 0)
        return true;
    return strcmp(runner, ledger->runner) == 0 &&
           !(ledger->rival_waits && strcmp(dfg_ledger_condition(ledger).reason, "Running") == 0);
}

/* Takes over the body. Every write names the version, so two runners cannot both succeed. */
static bool patch(struct dfg_ledger *ledger, cJSON *body)
{
    struct dfg_task *task = ledger->task;
    enum dfg_answer answer = DFG_API_CONFLICT;

    for (int tries = 0; answer == DFG_API_CONFLICT && tries < MAX_CONFLICTS; tries++) {
        if (tries > 0 && !dfg_ledger_refresh(ledger))
            break;
        answer = dfg_api_patch(&task->object, &task->api, &task->ref,
                               dfg_get_string(task->object, "metadata.resourceVersion"),
                               cJSON_Duplicate(body, true), &task->result);
    }
    cJSON_Delete(body);
    ledger->api_full = answer == DFG_API_FULL;
    task->gone |= answer == DFG_API_ABSENT;
    if (answer == DFG_API_OK || task->gone)
        task->result = (struct defrag_error){ 0 };
    return answer == DFG_API_OK;
}

bool dfg_ledger_claim(struct dfg_ledger *ledger, const struct dfg_target *target)
{
    struct dfg_task *task = ledger->task;

    if (strcmp(runner_of(task->object), task->shared->lease.runner) == 0)
        return true;

    cJSON *body = cJSON_CreateObject();
    dfg_put_key(body, "metadata.annotations", DFG_RUNNER_ANNOTATION,
                cJSON_CreateString(task->shared->lease.runner));
    if (!dfg_get(task->object, "metadata.ownerReferences"))
        dfg_target_adopt(body, target);
    if (!patch(ledger, body))
        return false;
    dfg_format(ledger->runner, sizeof(ledger->runner), "%s", task->shared->lease.runner);
    return true;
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

bool dfg_ledger_write(struct dfg_ledger *ledger, cJSON *status)
{
    struct dfg_task *task = ledger->task;
    cJSON *before = cJSON_Duplicate(dfg_get(task->object, "status"), true);
    cJSON *body = cJSON_CreateObject();

    dfg_put(body, "status", cJSON_Duplicate(status, true));

    bool written = patch(ledger, body);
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

bool dfg_ledger_edit(struct dfg_ledger *ledger, cJSON *body)
{
    if (!patch(ledger, body))
        return false;
    ledger->task->generation = dfg_get_integer(ledger->task->object, "metadata.generation");
    return true;
}
