/* One pass of the main thread over all objects. */
#include "reconcile/pass.h"

#include "reconcile/policy.h"
#include "reconcile/queue.h"

/* How long a heap of writes, such as that for a new fleet, may keep a new run waiting. */
#define PASS_MS 200
/* Bounds what monitoring a large fleet costs the API server, and spreads its probes over time. */
#define MAX_PROBES_PER_SECOND 20

/* Deleting a run at work is meant to stop it, so its policy still rests. policy may be NULL. */
static void note_work(struct dfg_object *policy, const struct dfg_object *run)
{
    if (policy && dfg_policy_lists(policy, run->ref.name))
        policy->firing.run_has_worked = !dfg_run_is_waiting(run);
}

static void take_changes(struct dfg_controller *controller, struct dfg_watch *watch)
{
    for (struct dfg_object *gone = dfg_watch_take(watch), *next = NULL; gone; gone = next) {
        next = gone->next;
        note_work(dfg_policy_of(controller, gone), gone);
        dfg_object_free(gone);
    }
}

static void link_to_cluster(struct dfg_controller *controller, struct dfg_object *object)
{
    object->record = NULL;
    if (dfg_check_served(controller, object))
        dfg_served_add(&controller->shared.served, object);
}

/* Links each run to its policy, and both to their cluster. Each list ends up in order of name. */
static void link_objects(struct dfg_controller *controller)
{
    const struct dfg_cache *policies = &controller->policies.cache, *runs = &controller->runs.cache;

    dfg_served_begin(&controller->shared.served);
    for (size_t i = policies->count; i-- > 0;) {
        policies->objects[i]->runs = NULL;
        link_to_cluster(controller, policies->objects[i]);
    }
    for (size_t i = runs->count; i-- > 0;) {
        struct dfg_object *run = runs->objects[i], *policy = dfg_policy_of(controller, run);

        note_work(policy, run);
        if (policy) {
            run->next = policy->runs;
            policy->runs = run;
        }
        link_to_cluster(controller, run);
    }
    dfg_served_end(&controller->shared.served);
}

static void collect_probe(struct dfg_controller *controller, struct dfg_worker *worker)
{
    struct dfg_served_cluster *cluster = worker->cluster;
    struct defrag_report *report = worker->report;
    bool stopped = report && report->result.code == DEFRAG_ECANCELLED;

    cluster->outdated |= worker->postponed;
    /* The probe may lead to a rescue, which may get this very worker. */
    worker->report = NULL;
    if (!worker->postponed && !stopped)
        dfg_served_note_probe(&controller->shared.served, cluster, report);
    dfg_worker_clear(worker);
    if (!cluster->outdated && !stopped)
        dfg_probe_ended(controller, cluster, report);
    defrag_report_free(report);
}

static void collect(struct dfg_controller *controller, struct dfg_worker *worker)
{
    enum dfg_work kind = dfg_worker_join(worker);

    dfg_note_outcome(controller, worker->label, &worker->result);
    if (kind == DFG_WORK_PROBE) {
        collect_probe(controller, worker);
        return;
    }

    struct dfg_watch *watch = kind == DFG_WORK_RESCUE ? &controller->policies : &controller->runs;
    struct dfg_object *object = dfg_cache_find(&watch->cache, &worker->ref);
    if (worker->report && !worker->postponed)
        dfg_served_note_sweep(worker->cluster, worker->report);
    if (object && kind == DFG_WORK_RESCUE)
        dfg_rescue_ended(object, worker);
    else if (object)
        dfg_run_work_ended(controller, object, worker);
    dfg_worker_clear(worker);
}

static void collect_workers(struct dfg_controller *controller)
{
    for (size_t i = 0; i < controller->workers.count; i++) {
        struct dfg_worker *worker = &controller->workers.each[i];

        if (worker->kind != DFG_WORK_NONE && dfg_task_is_done(worker->task))
            collect(controller, worker);
    }
}

static void reconcile_policies(struct dfg_controller *controller)
{
    const struct dfg_cache *policies = &controller->policies.cache;

    for (size_t i = 0; i < policies->count; i++)
        if (policies->objects[i]->record && policies->objects[i]->keeper == DFG_OURS)
            dfg_reconcile_policy(controller, policies->objects[i], NULL);
}

/* Monitoring always leaves one worker for a run or a policy. */
static bool may_start_probe(const struct dfg_controller *controller, enum dfg_probe_need need)
{
    struct dfg_workload load = dfg_workload_of(&controller->workers);

    if (need == DFG_PROBE_FOR_POLICY)
        return load.busy_probes < load.probes;
    return load.busy_probes + 1 < load.probes &&
           controller->recent_probes.count < MAX_PROBES_PER_SECOND;
}

static void start_probes(struct dfg_controller *controller, enum dfg_probe_need need)
{
    const struct dfg_served *served = &controller->shared.served;
    size_t first = controller->next_to_probe[need];
    int64_t now = dfg_clock_ms();

    if (dfg_cancel_level_of(controller->caller.cancel) != DFG_NOT_CANCELLED)
        return;
    if (controller->recent_probes.second != controller->now) {
        controller->recent_probes.second = controller->now;
        controller->recent_probes.count = 0;
    }
    for (size_t i = 0; i < served->count; i++) {
        size_t index = (first + i) % served->count;
        struct dfg_served_cluster *cluster = served->clusters[index];

        if (dfg_probe_need(cluster, &controller->settings, now) != need)
            continue;
        if (!may_start_probe(controller, need))
            return;
        if (!dfg_workers_start(&controller->workers, DFG_WORK_PROBE, cluster, NULL,
                               dfg_worker_probe))
            continue;
        cluster->outdated = false;
        controller->recent_probes.count += need == DFG_PROBE_TO_MONITOR;
        controller->next_to_probe[need] = index + 1;
    }
}

static void publish_policies(struct dfg_controller *controller)
{
    const struct dfg_cache *policies = &controller->policies.cache;
    uint64_t hash = 0;

    for (size_t i = 0; i < policies->count; i++)
        if (policies->objects[i]->record && *policies->objects[i]->condition.reason)
            hash = (hash ^ policies->objects[i]->version) * UINT64_C(1099511628211);
    if (hash != controller->published_policies &&
        dfg_served_publish_policies(&controller->shared.served))
        controller->published_policies = hash;
}

void dfg_controller_pass(struct dfg_controller *controller)
{
    take_changes(controller, &controller->clusters);
    take_changes(controller, &controller->runs);
    take_changes(controller, &controller->policies);
    link_objects(controller);
    controller->pass++;
    controller->work_left = controller->workers.lack_sockets = false;
    controller->pass_ends = dfg_clock_ms() + PASS_MS;
    collect_workers(controller);
    /* Another replica has later findings. Ours would keep alerts firing that those have cleared. */
    if (dfg_lease_standing(&controller->shared.lease) == DFG_STANDBY) {
        dfg_served_stand_by(&controller->shared.served);
        controller->published_policies = 0;
    }
    if (controller->settings.watch && !dfg_holds_lease(dfg_await_election(controller)))
        return;
    dfg_start_runs(controller);
    reconcile_policies(controller);
    start_probes(controller, DFG_PROBE_FOR_POLICY);
    start_probes(controller, DFG_PROBE_TO_MONITOR);
    dfg_prune_runs(controller);
    if (controller->metrics)
        publish_policies(controller);
}
