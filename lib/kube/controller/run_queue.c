/* Which unfinished runs get a job. */
#include "kube/controller/run_queue.h"

#include "kube/controller/dispatch.h"
#include "kube/controller/follow_policy.h"
#include "kube/controller/writes.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_RETRY_MS DFG_SECOND
#define LAST_RETRY_MS (30 * DFG_SECOND)

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int by_age(const struct dfg_object *a, const struct dfg_object *b)
{
    return a->created_at != b->created_at ? ORDER(a->created_at, b->created_at)
                                          : ORDER(a->retry.first_version, b->retry.first_version);
}

static int by_cluster(const struct dfg_object *a, const struct dfg_object *b)
{
    int order = strcmp(a->ref.namespace_name, b->ref.namespace_name);

    return order ? order : strcmp(a->cluster, b->cluster);
}

/* A run that has begun stays at the head of its cluster's queue. */
static int by_place(const void *left, const void *right)
{
    const struct dfg_object *a = *(struct dfg_object *const *)left;
    const struct dfg_object *b = *(struct dfg_object *const *)right;
    int order = by_cluster(a, b);

    if (!order)
        order =
            ORDER(b->run.started || b->retry.with_worker, a->run.started || a->retry.with_worker);
    return order ? order : by_age(a, b);
}

/* New runs first, then whichever has waited longest for its next attempt. */
static int by_urgency(const void *left, const void *right)
{
    const struct dfg_object *a = *(struct dfg_object *const *)left;
    const struct dfg_object *b = *(struct dfg_object *const *)right;

    return a->retry.retry_at != b->retry.retry_at ? ORDER(a->retry.retry_at, b->retry.retry_at)
                                                  : by_age(a, b);
}

static void mark_queued(struct dfg_controller *controller, struct dfg_object *run)
{
    struct dfg_condition condition = { false, dfg_reason_name(DFG_QUEUED),
                                       "waiting for an older run of this cluster", dfg_now(),
                                       run->generation };

    if (*run->condition.reason || run->retry.with_worker || !dfg_request_write(controller, run))
        return;

    cJSON *status = cJSON_CreateObject();
    dfg_put_string(status, "phase", "Pending");
    dfg_put_condition(status, DFG_RUN_CONDITION, condition, NULL);
    dfg_write_status(NULL, controller, run, status);
}

/* Starts those whose clusters have just answered, or else the others. */
static void start_heads(struct dfg_controller *controller, struct dfg_object **heads, size_t count,
                        bool answered)
{
    for (size_t i = 0; i < count && heads[i]->retry.retry_at <= dfg_clock_ms(); i++) {
        struct dfg_object *run = heads[i];

        if ((run->retry.contact == DFG_CONTACT_ANSWERED) != answered)
            continue;

        struct dfg_worker *worker = dfg_idle_worker_for(controller, DFG_WORK_RUN, run);
        if (!worker || dfg_cluster_is_busy(controller, run))
            continue;
        if (!dfg_holds_lease(dfg_await_election(controller)) ||
            !dfg_worker_start(worker, DFG_WORK_RUN, run, &controller->shared))
            return;
    }
}

/* When the policy asks something new of a run, its next attempt is due at once. */
static void take_instruction(struct dfg_controller *controller, struct dfg_object *run)
{
    enum dfg_instruction instruction = dfg_instruction_for(run, dfg_policy_of(controller, run));
    bool carried_out =
        run->retry.instruction == DFG_RUN_IS_UPDATED && instruction == DFG_RUN_GOES_ON;

    if (run->retry.with_worker)
        return;
    if (instruction != run->retry.instruction && !carried_out) {
        run->retry.retry_at = 0;
        run->retry.failures = 0;
    }
    run->retry.instruction = instruction;
}

/* It keeps no place in the queue, so a run that someone creates meanwhile goes ahead. */
static bool is_held(const struct dfg_object *run)
{
    return run->retry.instruction == DFG_RUN_IS_HELD && !run->retry.unwritten &&
           strcmp(run->condition.reason, DFG_SUSPENDED) == 0;
}

/* It takes no job and no place in the queue, so it holds up no run that could mend the cause. */
static void retry_final_status(struct dfg_controller *controller, struct dfg_object *run)
{
    bool due = !run->retry.with_worker && run->retry.retry_at <= dfg_clock_ms();
    struct dfg_worker *worker =
        due ? dfg_idle_worker_for(controller, DFG_WORK_WRITE_STATUS, run) : NULL;

    if (worker && dfg_holds_lease(dfg_await_election(controller)))
        dfg_worker_start(worker, DFG_WORK_WRITE_STATUS, run, &controller->shared);
}

void dfg_start_runs(struct dfg_controller *controller)
{
    const struct dfg_cache *cache = &controller->runs.cache;
    struct dfg_object **queue = calloc(2 * cache->count + 1, sizeof(struct dfg_object *));
    size_t count = 0, head_count = 0;

    if (!queue)
        return;
    for (size_t i = 0; i < cache->count; i++) {
        struct dfg_object *run = cache->objects[i];

        if (run->run.finished || !dfg_check_served(controller, run))
            continue;
        take_instruction(controller, run);
        if (run->retry.ended)
            retry_final_status(controller, run);
        else if (!is_held(run))
            queue[count++] = run;
    }
    qsort(queue, count, sizeof(struct dfg_object *), by_place);

    struct dfg_object **heads = queue + count;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || by_cluster(queue[i - 1], queue[i]) != 0)
            heads[head_count++] = queue[i];
    qsort(heads, head_count, sizeof(struct dfg_object *), by_urgency);
    start_heads(controller, heads, head_count, true);
    start_heads(controller, heads, head_count, false);
    for (size_t i = 1; i < count; i++)
        if (by_cluster(queue[i - 1], queue[i]) == 0)
            mark_queued(controller, queue[i]);
    free(queue);
}

void dfg_run_work_ended(struct dfg_controller *controller, struct dfg_object *run,
                        struct dfg_worker *worker)
{
    if (dfg_has_string(worker->object, "metadata.uid", run->ref.uid))
        dfg_cache_put(&controller->runs.cache, dfg_object_new(&dfg_runs, worker->object));
    if (worker->gone) {
        run->keeper = DFG_GOING;
        return;
    }
    run->retry.ended = !run->run.finished && dfg_status_is_final(worker->unwritten);
    if (run->run.finished) {
        run->retry.retry_at = 0;
        run->retry.failures = 0;
        return;
    }
    run->retry.unwritten = worker->unwritten;
    worker->unwritten = NULL;
    if (worker->postponed)
        return;
    run->retry.retry_at =
        dfg_later(controller, dfg_back_off(FIRST_RETRY_MS, run->retry.failures++, LAST_RETRY_MS));
}
