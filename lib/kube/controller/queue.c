/* Which unfinished runs get a job. */
#include "kube/controller/controller.h"

#include "kube/controller/follow_policy.h"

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

/* Starts those whose clusters have just answered, or else the others. */
static void start_heads(struct dfg_reconciler *reconciler, struct dfg_object **heads, size_t count,
                        bool answered)
{
    for (size_t i = 0; i < count && heads[i]->memo.retry_at <= dfg_clock_ms(); i++) {
        struct dfg_object *run = heads[i];

        if ((run->memo.contact == DFG_CONTACT_ANSWERED) != answered)
            continue;

        struct dfg_task *task = dfg_task_for(reconciler, DFG_ATTEMPT, run);
        if (!task || dfg_cluster_is_busy(reconciler, run))
            continue;
        if (dfg_standing(reconciler) < DFG_ELECTED ||
            !dfg_task_start(task, DFG_ATTEMPT, run, &reconciler->shared))
            return;
    }
}

/* When the policy asks something new of a run, its next attempt is due at once. */
static void take_instruction(struct dfg_reconciler *reconciler, struct dfg_object *run)
{
    enum dfg_instruction instruction = dfg_instruction_for(run, dfg_policy_of(reconciler, run));
    bool carried_out =
        run->memo.instruction == DFG_RUN_IS_UPDATED && instruction == DFG_RUN_GOES_ON;

    if (run->memo.in_task)
        return;
    if (instruction != run->memo.instruction && !carried_out) {
        run->memo.retry_at = 0;
        run->memo.failures = 0;
    }
    run->memo.instruction = instruction;
}

/* It keeps no place in the queue, so a run that someone creates meanwhile goes ahead. */
static bool is_held(const struct dfg_object *run)
{
    return run->memo.instruction == DFG_RUN_IS_HELD && !run->memo.unwritten &&
           strcmp(run->condition.reason, DFG_SUSPENDED) == 0;
}

/* It takes no job and no place in the queue, so it holds up no run that could mend the cause. */
static void write_up(struct dfg_reconciler *reconciler, struct dfg_object *run)
{
    bool due = !run->memo.in_task && run->memo.retry_at <= dfg_clock_ms();
    struct dfg_task *task = due ? dfg_task_for(reconciler, DFG_WRITE_UP, run) : NULL;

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
        take_instruction(reconciler, run);
        if (run->memo.ended)
            write_up(reconciler, run);
        else if (!is_held(run))
            queue[count++] = run;
    }
    qsort(queue, count, sizeof(struct dfg_object *), by_place);

    struct dfg_object **heads = queue + count;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || by_cluster(queue[i - 1], queue[i]) != 0)
            heads[head_count++] = queue[i];
    qsort(heads, head_count, sizeof(struct dfg_object *), by_urgency);
    start_heads(reconciler, heads, head_count, true);
    start_heads(reconciler, heads, head_count, false);
    for (size_t i = 1; i < count; i++)
        if (by_cluster(queue[i - 1], queue[i]) == 0)
            mark_queued(reconciler, queue[i]);
    free(queue);
}

void dfg_attempt_ended(struct dfg_reconciler *reconciler, struct dfg_object *run,
                       struct dfg_task *task)
{
    if (dfg_has_string(task->object, "metadata.uid", run->ref.uid))
        dfg_table_put(&reconciler->runs.table, dfg_object_new(&dfg_runs, task->object));
    if (task->gone) {
        run->keeper = DFG_GOING;
        return;
    }
    run->memo.ended = !run->run.finished && dfg_status_is_final(task->unwritten);
    if (run->run.finished) {
        run->memo.retry_at = 0;
        run->memo.failures = 0;
        return;
    }
    run->memo.unwritten = task->unwritten;
    task->unwritten = NULL;
    if (task->postponed)
        return;
    run->memo.retry_at =
        dfg_later(reconciler, dfg_back_off(FIRST_RETRY_MS, run->memo.failures++, LAST_RETRY_MS));
}
