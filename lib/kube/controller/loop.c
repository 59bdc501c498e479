/* One turn of the main thread over all objects. */
#include "kube/controller/controller.h"

#include <string.h>

/* How long a heap of writes, such as that for a new fleet, may keep a new run waiting. */
#define TURN_MS 200

static bool names_cluster(const struct dfg_table *table, const struct dfg_object *gone)
{
    for (size_t i = 0; i < table->count; i++)
        if (strcmp(table->objects[i]->cluster, gone->cluster) == 0 &&
            strcmp(table->objects[i]->ref.namespace_name, gone->ref.namespace_name) == 0)
            return true;
    return false;
}

/* Deleting a run at work is meant to stop it, so its policy still rests. policy may be NULL. */
static void note_work(struct dfg_object *policy, const struct dfg_object *run)
{
    if (policy && dfg_policy_lists(policy, run->ref.name))
        policy->memo.run_has_worked = !dfg_run_is_waiting(run);
}

static void take_news(struct dfg_reconciler *reconciler, struct dfg_feed *feed)
{
    struct dfg_metrics *metrics = reconciler->shared.metrics;

    for (struct dfg_object *gone = dfg_feed_take(feed), *next = NULL; gone; gone = next) {
        next = gone->next;
        if (metrics && !names_cluster(&reconciler->policies.table, gone) &&
            !names_cluster(&reconciler->runs.table, gone))
            dfg_metrics_forget(metrics, gone->ref.namespace_name, gone->cluster);
        note_work(dfg_policy_of(reconciler, gone), gone);
        dfg_object_free(gone);
    }
}

/* So that a restart does not look as if nothing had ever succeeded. */
static void recall_success(struct dfg_reconciler *reconciler, struct dfg_object *object, int64_t at)
{
    if (!reconciler->shared.metrics || at <= object->memo.recalled ||
        dfg_is_future(at, dfg_now()) || !dfg_serves(reconciler, object))
        return;
    object->memo.recalled = at;
    dfg_metrics_recall_success(reconciler->shared.metrics, object->ref.namespace_name,
                               object->cluster, at);
}

static void link_runs(struct dfg_reconciler *reconciler)
{
    const struct dfg_table *policies = &reconciler->policies.table, *runs = &reconciler->runs.table;

    for (size_t i = 0; i < policies->count; i++) {
        policies->objects[i]->runs = NULL;
        recall_success(reconciler, policies->objects[i],
                       policies->objects[i]->policy->last_success);
    }
    for (size_t i = runs->count; i-- > 0;) {
        struct dfg_object *run = runs->objects[i], *policy = dfg_policy_of(reconciler, run);

        note_work(policy, run);
        if (policy) {
            run->next = policy->runs;
            policy->runs = run;
        }
        if (run->run.complete)
            recall_success(reconciler, run, run->run.completed_at);
    }
}

static void collect(struct dfg_reconciler *reconciler, struct dfg_task *task)
{
    bool is_run = task->ref.of == &dfg_runs;
    struct dfg_feed *feed = is_run ? &reconciler->runs : &reconciler->policies;
    struct dfg_object *object = dfg_table_find(&feed->table, &task->ref);
    struct defrag_report *report = task->report;
    bool current = object && object->generation == task->generation;
    bool looked = task->kind == DFG_LOOK && !task->postponed;

    dfg_note_outcome(reconciler, task->label, &task->result);
    if (object) {
        object->memo.in_task = object->memo.rescuing = false;
        object->memo.contact = task->contact;
    }
    if (object && is_run)
        dfg_attempt_ended(reconciler, object, task);
    if (object && task->kind == DFG_RESCUE && report && report->disarmed)
        object->memo.rescue_fruitless = 0;
    /* The look may lead to a rescue, which needs a task. */
    task->report = NULL;
    dfg_task_clear(task);
    if (current && looked && dfg_serves(reconciler, object))
        dfg_look_ended(reconciler, object, report);
    defrag_report_free(report);
}

static void tend_policies(struct dfg_reconciler *reconciler)
{
    const struct dfg_table *table = &reconciler->policies.table;
    size_t first = reconciler->next_policy;

    for (size_t i = 0; i < table->count; i++) {
        size_t index = (first + i) % table->count;
        struct dfg_object *policy = table->objects[index];
        bool was_in_task = policy->memo.in_task;

        if (dfg_serves(reconciler, policy))
            dfg_tend_policy(reconciler, policy, NULL);
        if (policy->memo.in_task && !was_in_task)
            reconciler->next_policy = index + 1;
    }
}

void dfg_turn(struct dfg_reconciler *reconciler)
{
    take_news(reconciler, &reconciler->clusters);
    take_news(reconciler, &reconciler->runs);
    take_news(reconciler, &reconciler->policies);
    link_runs(reconciler);
    reconciler->turn++;
    reconciler->work_left = false;
    reconciler->turn_ends = dfg_clock_ms() + TURN_MS;
    for (size_t i = 0; i < reconciler->task_count; i++)
        if (reconciler->tasks[i].kind != DFG_IDLE && atomic_load(&reconciler->tasks[i].done))
            collect(reconciler, &reconciler->tasks[i]);
    /* Another has the later runs, and ours would keep alerts firing that those have cleared. */
    if (reconciler->shared.metrics && dfg_lease_standing(&reconciler->shared.lease) == DFG_STANDBY)
        dfg_metrics_forget_runs(reconciler->shared.metrics);
    if (reconciler->options.watch && dfg_standing(reconciler) < DFG_ELECTED)
        return;
    dfg_start_runs(reconciler);
    tend_policies(reconciler);
    dfg_prune_runs(reconciler);
}
