/* Which unfinished runs get a job. */
#include "kube/reconciler.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_RETRY_MS DFG_SECOND
#define LAST_RETRY_MS (30 * DFG_SECOND)

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int by_age(const struct dfg_object *a, const struct dfg_object *b)
{
    return a->created_at != b->created_at ? ORDER(a->created_at, b->created_at)
                                          : ORDER(a->memo.first_version, b->memo.first_version);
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
        order = ORDER(b->run.started || b->memo.in_task, a->run.started || a->memo.in_task);
    return order ? order : by_age(a, b);
}

/* New runs first, then whichever has waited longest for its next attempt. */
static int by_urgency(const void *left, const void *right)
{
    const struct dfg_object *a = *(struct dfg_object *const *)left;
    const struct dfg_object *b = *(struct dfg_object *const *)right;

    return a->memo.retry_at != b->memo.retry_at ? ORDER(a->memo.retry_at, b->memo.retry_at)
                                                : by_age(a, b);
}

static void mark_queued(struct dfg_reconciler *reconciler, struct dfg_object *run)
{
    struct dfg_condition condition = { false, dfg_reason_name(DFG_QUEUED),
                                       "waiting for an older run of this cluster", dfg_now(),
                                       run->generation };

    if (*run->condition.reason || run->memo.in_task || !dfg_may_write(reconciler, run))
        return;

    cJSON *status = cJSON_CreateObject();
    dfg_put_string(status, "phase", "Pending");
    dfg_put_condition(status, DFG_RUN_CONDITION, condition, NULL);
    dfg_write_status(NULL, reconciler, run, status);
}

/* However many clusters hang, their retries leave one job for a new run. */
static bool has_room_for_retry(const struct dfg_reconciler *reconciler)
{
    int64_t retries = 0;

    for (size_t i = 0; i < reconciler->task_count; i++)
        retries += reconciler->tasks[i].kind == DFG_ATTEMPT && reconciler->tasks[i].is_retry;
    return retries == 0 || retries + 1 < reconciler->options.jobs;
}

static void start_heads(struct dfg_reconciler *reconciler, struct dfg_object **heads, size_t count)
{
    qsort(heads, count, sizeof(struct dfg_object *), by_urgency);
    for (size_t i = 0; i < count && heads[i]->memo.retry_at <= dfg_clock_ms(); i++) {
        struct dfg_task *task = dfg_idle_task(reconciler, DFG_ATTEMPT);

        if (dfg_cluster_is_busy(reconciler, heads[i]) ||
            (heads[i]->memo.failures > 0 && !has_room_for_retry(reconciler)))
            continue;
        if (!task || dfg_standing(reconciler) < DFG_ELECTED ||
            !dfg_task_start(task, DFG_ATTEMPT, heads[i], &reconciler->shared))
            return;
    }
}

/* It takes no job and no place in the queue, so it holds up no run that could mend the cause. */
static void write_up(struct dfg_reconciler *reconciler, struct dfg_object *run)
{
    bool due = !run->memo.in_task && run->memo.retry_at <= dfg_clock_ms();
    struct dfg_task *task = due ? dfg_idle_task(reconciler, DFG_WRITE_UP) : NULL;

    if (task && dfg_standing(reconciler) >= DFG_ELECTED)
        dfg_task_start(task, DFG_WRITE_UP, run, &reconciler->shared);
}

void dfg_start_runs(struct dfg_reconciler *reconciler)
{
    const struct dfg_table *table = &reconciler->runs.table;
    struct dfg_object **queue = calloc(2 * table->count + 1, sizeof(struct dfg_object *));
    size_t count = 0, head_count = 0;

    if (!queue)
        return;
    for (size_t i = 0; i < table->count; i++) {
        struct dfg_object *run = table->objects[i];

        if (run->run.finished || !dfg_serves(reconciler, run))
            continue;
        if (run->memo.ended)
            write_up(reconciler, run);
        else
            queue[count++] = run;
    }
    qsort(queue, count, sizeof(struct dfg_object *), by_place);

    struct dfg_object **heads = queue + count;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || by_cluster(queue[i - 1], queue[i]) != 0)
            heads[head_count++] = queue[i];
    start_heads(reconciler, heads, head_count);
    for (size_t i = 1; i < count; i++)
        if (by_cluster(queue[i - 1], queue[i]) == 0)
            mark_queued(reconciler, queue[i]);
    free(queue);
}

void dfg_attempt_ended(struct dfg_reconciler *reconciler, struct dfg_object *run,
                       struct dfg_task *task)
{
    if (task->gone) {
        run->keeper = DFG_GOING;
        return;
    }
    if (task->object)
        dfg_table_put(&reconciler->runs.table, dfg_object_new(&dfg_runs, task->object));
    run->memo.ended = !run->run.finished && dfg_status_is_final(task->unwritten);
    if (run->run.finished) {
        run->memo.retry_at = 0;
        run->memo.failures = 0;
        return;
    }
    run->memo.unwritten = task->unwritten;
    task->unwritten = NULL;
    run->memo.retry_at =
        dfg_later(reconciler, dfg_back_off(FIRST_RETRY_MS, run->memo.failures++, LAST_RETRY_MS));
}
