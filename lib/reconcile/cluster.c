/* Keeps a record of each served cluster, decides when it is probed, and gathers the metrics. */
#include "reconcile/cluster.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Which kind of worker a run or a policy gets. */

/* Silent clusters get a third for their runs and a third for their policies. */
static enum dfg_worker_pool probe_worker(const struct dfg_workload *load, enum dfg_contact contact,
                                         size_t silent)
{
    if (load->busy_probes >= load->probes ||
        (contact == DFG_CONTACT_SILENT && silent >= load->probes / 3))
        return DFG_NO_WORKER;
    return DFG_PROBE_WORKER;
}

/* However many runs keep being deferred, their retries leave one job for a new run. */
static bool has_job(const struct dfg_workload *load, bool is_retry)
{
    return load->busy_jobs < load->jobs &&
           (!is_retry || load->retrying_jobs == 0 || load->retrying_jobs + 1 < load->jobs);
}

enum dfg_worker_pool dfg_worker_for_run(const struct dfg_workload *load, enum dfg_contact contact,
                                        bool is_retry)
{
    if (contact != DFG_CONTACT_SILENT && has_job(load, is_retry))
        return DFG_JOB_WORKER;
    if (contact == DFG_CONTACT_ANSWERED)
        return DFG_NO_WORKER;
    return probe_worker(load, contact, load->silent_runs);
}

enum dfg_worker_pool dfg_worker_for_policy(const struct dfg_workload *load,
                                           enum dfg_contact contact)
{
    return probe_worker(load, contact, load->silent_policies);
}

/* Many faults pass quickly. */
#define FIRST_RETRY_MS (15 * DFG_SECOND)
/* Most runs are over by then, so a cluster that has no policy costs no probe. */
#define GRACE_FOR_A_RUN_MS (30 * DFG_SECOND)
#define LONGEST_POLICY_INTERVAL 300

static void free_cluster(struct dfg_served_cluster *cluster)
{
    if (!cluster)
        return;
    free(cluster->namespace_name);
    free(cluster->name);
    free(cluster->trouble.message);
    dfg_cluster_metrics_release(&cluster->series);
    free(cluster);
}

static struct dfg_served_cluster *new_cluster(const struct dfg_object *named_by)
{
    struct dfg_served_cluster *cluster = calloc(1, sizeof(*cluster));

    if (cluster && (cluster->namespace_name = strdup(named_by->ref.namespace_name)) &&
        (cluster->name = strdup(named_by->cluster)) &&
        dfg_cluster_metrics_init(&cluster->series, cluster->namespace_name, cluster->name)) {
        cluster->probed_at = dfg_clock_ms();
        return cluster;
    }
    free_cluster(cluster);
    return NULL;
}

void dfg_served_release(struct dfg_served *served)
{
    while (served->count > 0)
        free_cluster(served->clusters[--served->count]);
    free(served->clusters);
    free(served->policy_series);
}

static int compare(const struct dfg_served_cluster *cluster, const struct dfg_object *object)
{
    int order = strcmp(cluster->namespace_name, object->ref.namespace_name);

    return order ? order : strcmp(cluster->name, object->cluster);
}

static bool make_room(struct dfg_served *served)
{
    size_t capacity = 2 * served->capacity + 16;

    if (served->count < served->capacity)
        return true;

    void *larger = reallocarray(served->clusters, capacity, sizeof(struct dfg_served_cluster *));
    if (!larger)
        return false;
    served->clusters = larger;
    served->capacity = capacity;
    return true;
}

static struct dfg_served_cluster *find_or_add(struct dfg_served *served,
                                              const struct dfg_object *named_by)
{
    size_t low = 0, high = served->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = compare(served->clusters[middle], named_by);

        if (order == 0)
            return served->clusters[middle];
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }

    struct dfg_served_cluster *cluster = make_room(served) ? new_cluster(named_by) : NULL;
    if (!cluster)
        return NULL;
    memmove(served->clusters + low + 1, served->clusters + low,
            (served->count++ - low) * sizeof(struct dfg_served_cluster *));
    return served->clusters[low] = cluster;
}

void dfg_served_begin(struct dfg_served *served)
{
    pthread_mutex_lock(&served->mutex);
    for (size_t i = 0; i < served->count; i++) {
        struct dfg_served_cluster *cluster = served->clusters[i];

        if (!cluster->monitored)
            cluster->probed_at = dfg_clock_ms();
        cluster->runs = cluster->policies = NULL;
        cluster->monitored = false;
    }
}

/* So that a restart does not look as if nothing had ever succeeded. */
static void recall_success(struct dfg_served_cluster *cluster, const struct dfg_object *object)
{
    int64_t at = object->policy ? object->policy->last_success : dfg_run_succeeded_at(object);

    if (at > 0 && at > cluster->series.last_success && !dfg_is_future(at, dfg_now()))
        cluster->series.last_success = at;
}

void dfg_served_add(struct dfg_served *served, struct dfg_object *object)
{
    struct dfg_served_cluster *cluster = object->record = find_or_add(served, object);

    if (!cluster)
        return;

    struct dfg_object **list = object->policy ? &cluster->policies : &cluster->runs;
    object->sibling = *list;
    *list = object;
    cluster->monitored |= !object->run.finished && *cluster->name;
    recall_success(cluster, object);
}

static void forget_probe(struct dfg_served_cluster *cluster)
{
    free(cluster->trouble.message);
    cluster->trouble = (struct dfg_trouble){ 0 };
    cluster->probed = cluster->outdated = false;
    dfg_cluster_metrics_forget_probe(&cluster->series);
}

void dfg_served_end(struct dfg_served *served)
{
    size_t kept = 0;

    for (size_t i = 0; i < served->count; i++) {
        struct dfg_served_cluster *cluster = served->clusters[i];

        if (!cluster->monitored)
            forget_probe(cluster);
        if (cluster->runs || cluster->policies || cluster->workers > 0)
            served->clusters[kept++] = cluster;
        else
            free_cluster(cluster);
    }
    served->count = kept;
    pthread_mutex_unlock(&served->mutex);
}

void dfg_served_stand_by(struct dfg_served *served)
{
    pthread_mutex_lock(&served->mutex);
    for (size_t i = 0; i < served->count; i++) {
        forget_probe(served->clusters[i]);
        dfg_cluster_metrics_forget_run(&served->clusters[i]->series);
    }
    free(served->policy_series);
    served->policy_series = NULL;
    pthread_mutex_unlock(&served->mutex);
}

bool dfg_is_probe_failure(const char *reason)
{
    static const enum dfg_reason failures[] = { DFG_UNREACHABLE_CLUSTER, DFG_CLUSTER_NOT_FOUND,
                                                DFG_ACCESS_DENIED,       DFG_INVALID_INPUT,
                                                DFG_OUT_OF_MEMORY,       DFG_OUT_OF_FILES };

    for (size_t i = 0; reason && i < DFG_COUNT(failures); i++)
        if (strcmp(reason, dfg_reason_name(failures[i])) == 0)
            return true;
    return false;
}

bool dfg_monitors_clusters(const struct dfg_controller_settings *settings)
{
    return settings->watch && settings->probe_interval > 0;
}

bool dfg_policy_awaits_probe(const struct dfg_object *policy, int64_t now)
{
    return policy->firing.awaited_tick != 0 && now >= policy->firing.probe_after;
}

static int64_t interval_for_policy(const struct dfg_served_cluster *cluster,
                                   const struct dfg_object *policy)
{
    int64_t failures =
        dfg_is_probe_failure(cluster->trouble.reason) ? cluster->troubled_probes - 1 : 0;

    return DFG_SECOND * dfg_back_off(dfg_policy_probe_interval(&policy->policy->policy), failures,
                                     LONGEST_POLICY_INTERVAL);
}

static int64_t interval_to_monitor(const struct dfg_served_cluster *cluster, int64_t longest)
{
    int64_t interval = longest;

    if (cluster->outdated)
        interval = 0;
    else if (!cluster->probed)
        interval = cluster->policies ? 0 : GRACE_FOR_A_RUN_MS;
    else if (cluster->trouble.reason)
        interval = dfg_back_off(FIRST_RETRY_MS, cluster->troubled_probes - 1, longest);
    return interval < longest ? interval : longest;
}

enum dfg_probe_need dfg_probe_need(const struct dfg_served_cluster *cluster,
                                   const struct dfg_controller_settings *settings, int64_t now)
{
    int64_t age = now - cluster->probed_at;

    if (!cluster->monitored || cluster->probing)
        return DFG_NO_PROBE_DUE;
    for (const struct dfg_object *policy = cluster->policies; policy; policy = policy->sibling)
        if (dfg_policy_awaits_probe(policy, now) &&
            (!cluster->probed || policy->firing.probed_tick != policy->firing.awaited_tick ||
             (settings->watch && age >= interval_for_policy(cluster, policy))))
            return DFG_PROBE_FOR_POLICY;
    /* A member that we are defragmenting would not answer. */
    return dfg_monitors_clusters(settings) && !cluster->sweeping &&
                   age >= interval_to_monitor(cluster, settings->probe_interval)
               ? DFG_PROBE_TO_MONITOR
               : DFG_NO_PROBE_DUE;
}

static void note_finding(struct dfg_served_cluster *cluster, const struct defrag_report *report)
{
    const char *reason = dfg_reason_name(report->reason);
    struct defrag_error err = report->result;

    if (!dfg_cluster_answered(&report->cluster)) {
        reason = dfg_is_probe_failure(reason) ? reason : dfg_reason_name(DFG_UNREACHABLE_CLUSTER);
    } else if (dfg_cluster_nospace(&report->cluster)) {
        reason = DFG_CLUSTER_READ_ONLY;
        dfg_fail(&err, DEFRAG_ENOSPACE, "%s is read-only: its NOSPACE alarm is on", cluster->name);
        dfg_hint_command(&err, "For the ways out:", "etcd-defrag", "status", "-n",
                         cluster->namespace_name, "--cluster-name", cluster->name);
    } else {
        reason = NULL;
    }

    bool again = reason && cluster->trouble.reason && strcmp(reason, cluster->trouble.reason) == 0;
    cluster->troubled_probes = again ? cluster->troubled_probes + 1 : 1;
    dfg_set_trouble(&cluster->trouble, reason, &err);
}

void dfg_served_note_probe(struct dfg_served *served, struct dfg_served_cluster *cluster,
                           const struct defrag_report *report)
{
    if (!cluster->monitored)
        return;
    cluster->probed = true;
    cluster->probed_at = dfg_clock_ms();
    if (!report)
        return;
    note_finding(cluster, report);
    pthread_mutex_lock(&served->mutex);
    if (report->reason == DFG_OUT_OF_FILES)
        dfg_cluster_metrics_forget_probe(&cluster->series); /* It may well be up. */
    else
        dfg_cluster_metrics_update_probe(&cluster->series, report);
    pthread_mutex_unlock(&served->mutex);
}

/* What the last probe found no longer holds once a sweep has changed the cluster or reached it. */
void dfg_served_note_sweep(struct dfg_served_cluster *cluster, const struct defrag_report *report)
{
    bool recovered = cluster->trouble.reason && (report->disarmed || !report->result.code);

    if (recovered)
        dfg_set_trouble(&cluster->trouble, NULL, NULL);
    cluster->outdated |= recovered || dfg_report_count(report, DEFRAG_DEFRAGMENTED) > 0;
}

void dfg_served_count_run(struct dfg_served *served, struct dfg_served_cluster *cluster,
                          const struct defrag_report *report)
{
    pthread_mutex_lock(&served->mutex);
    dfg_cluster_metrics_update(&cluster->series, report);
    pthread_mutex_unlock(&served->mutex);
}

char *dfg_served_metrics_page(void *context)
{
    struct dfg_served *served = context;
    char *page = NULL;

    pthread_mutex_lock(&served->mutex);

    struct dfg_cluster_metrics *all = calloc(served->count + 1, sizeof(*all));
    for (size_t i = 0; all && i < served->count; i++)
        all[i] = served->clusters[i]->series;

    char *clusters = all ? dfg_metrics_text(all, served->count) : NULL;
    if (clusters &&
        asprintf(&page, "%s%s", clusters, served->policy_series ? served->policy_series : "") < 0)
        page = NULL;
    pthread_mutex_unlock(&served->mutex);
    free(clusters);
    free(all);
    return page;
}

/* Only counts them if out is NULL. */
static size_t list_policies(struct dfg_policy_metrics *out, const struct dfg_served *served)
{
    size_t count = 0;

    for (size_t i = 0; i < served->count; i++) {
        const struct dfg_served_cluster *cluster = served->clusters[i];

        for (const struct dfg_object *each = cluster->policies; each; each = each->sibling) {
            if (*each->condition.reason && out)
                out[count] = (struct dfg_policy_metrics){ cluster->namespace_name, cluster->name,
                                                          each->ref.name, each->condition.reason,
                                                          each->condition.holds };
            count += *each->condition.reason != '\0';
        }
    }
    return count;
}

bool dfg_served_publish_policies(struct dfg_served *served)
{
    struct dfg_policy_metrics *rows = calloc(list_policies(NULL, served) + 1, sizeof(*rows));
    char *text = rows ? dfg_policy_metrics_text(rows, list_policies(rows, served)) : NULL;

    free(rows);
    pthread_mutex_lock(&served->mutex);
    free(served->policy_series);
    served->policy_series = text;
    pthread_mutex_unlock(&served->mutex);
    return text != NULL;
}
