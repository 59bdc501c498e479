/* Probes each served cluster now and then, and keeps what was found. */
#include "kube/controller/monitor.h"

#include "kube/controller/dispatch.h"
#include "kube/controller/policy_status.h"

#include <stdlib.h>
#include <string.h>

/* Bounds what a large fleet costs the API server, and spreads its probes over time. */
#define MAX_PROBES_PER_SECOND 20
#define FIRST_RETRY_MS (15 * DFG_SECOND)
/* Most runs are over by then, so a cluster that has no policy costs no probe. */
#define GRACE_FOR_A_RUN_MS (30 * DFG_SECOND)

static struct dfg_object *find(const struct dfg_controller *controller, const char *namespace_name,
                               const char *name)
{
    struct dfg_ref ref = { &dfg_clusters, namespace_name, name, NULL };

    return dfg_cache_find(&controller->monitored, &ref);
}

struct dfg_object *dfg_monitored_cluster_of(const struct dfg_controller *controller,
                                            const struct dfg_object *object)
{
    return find(controller, object->ref.namespace_name, object->cluster);
}

bool dfg_monitor_is_on(const struct dfg_controller *controller)
{
    return controller->settings.watch && controller->settings.probe_interval > 0;
}

/* The time on dfg_clock_ms() after a pause, which --probe-interval limits. */
static int64_t after(const struct dfg_controller *controller, int64_t ms)
{
    int64_t interval = controller->settings.probe_interval;

    return dfg_clock_ms() + (ms < interval ? ms : interval);
}

/* Returns NULL when out of memory. */
static struct dfg_object *add(struct dfg_controller *controller, const struct dfg_object *named_by)
{
    struct dfg_object *cluster = calloc(1, sizeof(*cluster));

    if (!cluster)
        return NULL;
    cluster->ref = (struct dfg_ref){ &dfg_clusters, strdup(named_by->ref.namespace_name),
                                     strdup(named_by->cluster), strdup("") };
    cluster->cluster = strdup(named_by->cluster);
    cluster->retry.probe_at = after(controller, GRACE_FOR_A_RUN_MS);
    if (cluster->ref.namespace_name && cluster->ref.name && cluster->ref.uid && cluster->cluster)
        return dfg_cache_put(&controller->monitored, cluster) ? cluster : NULL;
    dfg_object_free(cluster);
    return NULL;
}

static void mark_named(struct dfg_controller *controller, const struct dfg_cache *cache)
{
    for (size_t i = 0; i < cache->count; i++) {
        struct dfg_object *object = cache->objects[i];

        if (object->run.finished || !*object->cluster || !dfg_check_served(controller, object))
            continue;

        struct dfg_object *cluster = dfg_monitored_cluster_of(controller, object);
        if (!cluster && (cluster = add(controller, object)) && object->policy)
            cluster->retry.probe_at = 0;
        if (cluster)
            cluster->retry.named_in = controller->pass;
    }
}

void dfg_monitor_update(struct dfg_controller *controller)
{
    struct dfg_cache *monitored = &controller->monitored;

    mark_named(controller, &controller->policies.cache);
    mark_named(controller, &controller->runs.cache);
    for (size_t i = monitored->count; i-- > 0;) {
        struct dfg_object *cluster = monitored->objects[i];

        if (cluster->retry.named_in == controller->pass)
            continue;
        if (controller->shared.metrics)
            dfg_metrics_forget_probe(controller->shared.metrics, cluster->ref.namespace_name,
                                     cluster->cluster);
        dfg_object_free(dfg_cache_take(monitored, &cluster->ref));
    }
}

/* One probe worker is always left for a run or a policy. */
static bool may_start_probe(const struct dfg_controller *controller)
{
    size_t idle = 0;

    for (size_t i = 0; i < controller->worker_count; i++)
        idle += controller->workers[i].pool == DFG_PROBE_WORKER &&
                controller->workers[i].kind == DFG_WORK_NONE;
    return idle > 1 && controller->recent_probes.count < MAX_PROBES_PER_SECOND;
}

/* A policy's probe serves us too, and a member that we are defragmenting would not answer. */
static bool has_worker(const struct dfg_controller *controller, const struct dfg_object *cluster)
{
    for (size_t i = 0; i < controller->worker_count; i++)
        if (controller->workers[i].kind != DFG_WORK_NONE &&
            dfg_worker_is_on_cluster(&controller->workers[i], cluster))
            return true;
    return false;
}

void dfg_monitor_start_probes(struct dfg_controller *controller)
{
    const struct dfg_cache *monitored = &controller->monitored;
    size_t first = controller->next_monitored;
    int64_t now = dfg_clock_ms();

    if (!dfg_monitor_is_on(controller) ||
        dfg_cancel_level_of(controller->caller.cancel) != DFG_NOT_CANCELLED)
        return;
    if (controller->recent_probes.second != controller->now) {
        controller->recent_probes.second = controller->now;
        controller->recent_probes.count = 0;
    }
    for (size_t i = 0; i < monitored->count; i++) {
        size_t index = (first + i) % monitored->count;
        struct dfg_object *cluster = monitored->objects[index];

        if (now < cluster->retry.probe_at)
            continue;
        if (!may_start_probe(controller))
            return;

        struct dfg_worker *worker = dfg_idle_worker_for(controller, DFG_WORK_PROBE, cluster);
        if (worker && !has_worker(controller, cluster) &&
            dfg_worker_start(worker, DFG_WORK_PROBE, cluster, &controller->shared)) {
            controller->recent_probes.count++;
            controller->next_monitored = index + 1;
        }
    }
}

static void note_finding(struct dfg_object *cluster, const struct defrag_report *report)
{
    struct defrag_error read_only;

    if (!dfg_cluster_answered(&report->cluster)) {
        dfg_set_trouble(cluster, dfg_reason_of_failed_probe(report->reason), &report->result);
    } else if (dfg_cluster_nospace(&report->cluster)) {
        dfg_fail(&read_only, DEFRAG_ENOSPACE, "%s is read-only: its NOSPACE alarm is on",
                 cluster->cluster);
        dfg_hint(&read_only, "For the ways out: etcd-defrag status -n %s --cluster-name=%s",
                 cluster->ref.namespace_name, cluster->cluster);
        dfg_set_trouble(cluster, DFG_CLUSTER_READ_ONLY, &read_only);
    } else {
        dfg_set_trouble(cluster, NULL, NULL);
    }
}

/* A policy whose own probe failed would say so until its next, which may be a week away. */
static void clear_failed_probes(struct dfg_controller *controller, const struct dfg_worker *worker)
{
    const struct dfg_cache *policies = &controller->policies.cache;

    for (size_t i = 0; i < policies->count; i++) {
        struct dfg_object *policy = policies->objects[i];

        if (dfg_policy_blames_cluster(policy) && dfg_worker_is_on_cluster(worker, policy)) {
            dfg_set_trouble(policy, NULL, NULL);
            policy->retry.probe_at = 0;
        }
    }
}

static void probe_ended(struct dfg_controller *controller, struct dfg_object *cluster,
                        const struct dfg_worker *worker)
{
    const struct defrag_report *report = worker->report;
    int64_t interval = controller->settings.probe_interval;

    cluster->retry.probe_at = after(controller, interval);
    if (!report || report->result.code == DEFRAG_ECANCELLED)
        return;
    note_finding(cluster, report);
    if (dfg_cluster_answered(&report->cluster))
        clear_failed_probes(controller, worker);
    /* Many faults pass quickly. A policy that probes does its own retrying. */
    if (!cluster->retry.trouble)
        cluster->retry.failed_probes = 0;
    else if (worker->ref.of == &dfg_clusters)
        cluster->retry.probe_at = after(
            controller, dfg_back_off(FIRST_RETRY_MS, cluster->retry.failed_probes++, interval));
    if (controller->shared.metrics)
        dfg_metrics_record_probe(controller->shared.metrics, worker->namespace_name,
                                 worker->cluster, report);
}

/* What the last probe found no longer holds once a sweep has changed the cluster or reached it. */
static void sweep_ended(struct dfg_object *cluster, const struct defrag_report *report)
{
    bool recovered = cluster->retry.trouble && (report->disarmed || !report->result.code);

    if (recovered)
        dfg_set_trouble(cluster, NULL, NULL);
    if (recovered || dfg_report_count(report, DEFRAG_DEFRAGMENTED) > 0)
        cluster->retry.probe_at = 0;
}

void dfg_monitor_work_ended(struct dfg_controller *controller, const struct dfg_worker *worker)
{
    struct dfg_object *cluster = find(controller, worker->namespace_name, worker->cluster);

    if (!cluster || worker->postponed)
        return;
    if (worker->kind == DFG_WORK_PROBE)
        probe_ended(controller, cluster, worker);
    else if (worker->report)
        sweep_ended(cluster, worker->report);
}
