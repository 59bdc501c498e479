/* One pass of the main thread over all objects. */
#include "kube/controller/pass.h"

#include "kube/controller/dispatch.h"
#include "kube/controller/metrics_policies.h"
#include "kube/controller/monitor.h"
#include "kube/controller/prune.h"
#include "kube/controller/reconcile_policy.h"
#include "kube/controller/run_queue.h"

#include <string.h>

/* How long a heap of writes, such as that for a new fleet, may keep a new run waiting. */
#define PASS_MS 200

static bool names_cluster(const struct dfg_cache *cache, const struct dfg_object *gone)
{
    for (size_t i = 0; i < cache->count; i++)
        if (strcmp(cache->objects[i]->cluster, gone->cluster) == 0 &&
            strcmp(cache->objects[i]->ref.namespace_name, gone->ref.namespace_name) == 0)
            return true;
    return false;
}

/* Deleting a run at work is meant to stop it, so its policy still rests. policy may be NULL. */
static void note_work(struct dfg_object *policy, const struct dfg_object *run)
{
    if (policy && dfg_policy_lists(policy, run->ref.name))
        policy->retry.run_has_worked = !dfg_run_is_waiting(run);
}

static void take_changes(struct dfg_controller *controller, struct dfg_watch *watch)
{
    struct dfg_metrics *metrics = controller->shared.metrics;

    for (struct dfg_object *gone = dfg_watch_take(watch), *next = NULL; gone; gone = next) {
        next = gone->next;
        if (metrics && !names_cluster(&controller->policies.cache, gone) &&
            !names_cluster(&controller->runs.cache, gone))
            dfg_metrics_forget(metrics, gone->ref.namespace_name, gone->cluster);
        note_work(dfg_policy_of(controller, gone), gone);
        dfg_object_free(gone);
    }
}

/* So that a restart does not look as if nothing had ever succeeded. */
static void recall_success(struct dfg_controller *controller, struct dfg_object *object, int64_t at)
{
    if (!controller->shared.metrics || at <= object->retry.recalled ||
        dfg_is_future(at, dfg_now()) || !dfg_check_served(controller, object))
        return;
    object->retry.recalled = at;
    dfg_metrics_recall_success(controller->shared.metrics, object->ref.namespace_name,
                               object->cluster, at);
}

static void link_runs(struct dfg_controller *controller)
{
    const struct dfg_cache *policies = &controller->policies.cache, *runs = &controller->runs.cache;

    for (size_t i = 0; i < policies->count; i++) {
        policies->objects[i]->runs = NULL;
        recall_success(controller, policies->objects[i],
                       policies->objects[i]->policy->last_success);
    }
    for (size_t i = runs->count; i-- > 0;) {
        struct dfg_object *run = runs->objects[i], *policy = dfg_policy_of(controller, run);

        note_work(policy, run);
        if (policy) {
            run->next = policy->runs;
            policy->runs = run;
        }
        if (run->run.complete)
            recall_success(controller, run, run->run.completed_at);
    }
}

static struct dfg_object *object_of(const struct dfg_controller *controller,
                                    const struct dfg_worker *worker)
{
    if (worker->ref.of == &dfg_runs)
        return dfg_cache_find(&controller->runs.cache, &worker->ref);
    if (worker->ref.of == &dfg_policies)
        return dfg_cache_find(&controller->policies.cache, &worker->ref);
    return dfg_cache_find(&controller->monitored, &worker->ref);
}

static void collect(struct dfg_controller *controller, struct dfg_worker *worker)
{
    bool is_run = worker->ref.of == &dfg_runs;
    struct dfg_object *object = object_of(controller, worker);
    struct defrag_report *report = worker->report;
    bool current = object && object->generation == worker->generation;
    bool probed = worker->kind == DFG_WORK_PROBE && !worker->postponed;

    dfg_note_outcome(controller, worker->label, &worker->result);
    dfg_monitor_work_ended(controller, worker);
    if (object) {
        object->retry.with_worker = object->retry.rescuing = false;
        object->retry.contact = worker->contact;
    }
    if (object && is_run)
        dfg_run_work_ended(controller, object, worker);
    if (object && worker->kind == DFG_WORK_RESCUE && report && report->disarmed)
        object->retry.rescue_fruitless = 0;
    /* The probe may lead to a rescue, which needs a worker. */
    worker->report = NULL;
    dfg_worker_clear(worker);
    if (current && probed && object->policy && dfg_check_served(controller, object))
        dfg_probe_ended(controller, object, report);
    defrag_report_free(report);
}

static void reconcile_policies(struct dfg_controller *controller)
{
    const struct dfg_cache *cache = &controller->policies.cache;
    size_t first = controller->next_policy;

    for (size_t i = 0; i < cache->count; i++) {
        size_t index = (first + i) % cache->count;
        struct dfg_object *policy = cache->objects[index];
        bool had_worker = policy->retry.with_worker;

        if (dfg_check_served(controller, policy))
            dfg_reconcile_policy(controller, policy, NULL);
        if (policy->retry.with_worker && !had_worker)
            controller->next_policy = index + 1;
    }
}

/* Another replica has later findings, and ours would keep alerts firing that those have cleared. */
static void stand_by(struct dfg_controller *controller)
{
    dfg_cache_release(&controller->monitored);
    controller->published_policies = 0;
    if (controller->shared.metrics)
        dfg_metrics_stand_by(controller->shared.metrics);
}

void dfg_controller_pass(struct dfg_controller *controller)
{
    take_changes(controller, &controller->clusters);
    take_changes(controller, &controller->runs);
    take_changes(controller, &controller->policies);
    link_runs(controller);
    controller->pass++;
    controller->work_left = false;
    controller->pass_ends = dfg_clock_ms() + PASS_MS;
    for (size_t i = 0; i < controller->worker_count; i++)
        if (controller->workers[i].kind != DFG_WORK_NONE &&
            atomic_load(&controller->workers[i].done))
            collect(controller, &controller->workers[i]);
    if (dfg_lease_standing(&controller->shared.lease) == DFG_STANDBY)
        stand_by(controller);
    if (controller->settings.watch && !dfg_holds_lease(dfg_await_election(controller)))
        return;
    dfg_monitor_update(controller);
    dfg_start_runs(controller);
    reconcile_policies(controller);
    dfg_monitor_start_probes(controller);
    dfg_prune_runs(controller);
    dfg_publish_policies(controller);
}
