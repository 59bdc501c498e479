/* The one record of each cluster that a served run or policy names: who names it, who works on it,
 * what was last learnt of it, when to probe it again, and its metrics. */
#ifndef DFG_RECONCILE_CLUSTER_H
#define DFG_RECONCILE_CLUSTER_H

#include "reconcile/object.h"
#include "report/metrics.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

/* How workers are shared among clusters, so that silent ones cannot hold up the others.
 *
 * A job may sweep a cluster. A probe worker only pings it or reads its sizes. A cluster gets a
 * second to answer its ping. One that stays silent is pinged again with the full timeout, but only
 * by a share of the probe workers, and gets no job until it has answered. */

#define DFG_MIN_PROBE_WORKERS 3
#define DFG_MAX_PROBE_WORKERS 48

/* What the last ping of a cluster showed. */
enum dfg_contact {
    DFG_CONTACT_UNKNOWN,
    DFG_CONTACT_SILENT,
    DFG_CONTACT_ANSWERED, /* And its run is waiting for a job. */
};

enum dfg_worker_pool { DFG_NO_WORKER, DFG_JOB_WORKER, DFG_PROBE_WORKER };

struct dfg_workload {
    size_t jobs, busy_jobs, retrying_jobs;
    size_t probes, busy_probes;
    size_t silent_runs, silent_policies; /* Probe workers that wait on a silent cluster. */
};

enum dfg_worker_pool dfg_worker_for_run(const struct dfg_workload *load, enum dfg_contact contact,
                                        bool is_retry);
enum dfg_worker_pool dfg_worker_for_policy(const struct dfg_workload *load,
                                           enum dfg_contact contact);

/* It stays in place while a worker has it. Only the main thread changes it, but for the series. */
struct dfg_served_cluster {
    char *namespace_name, *name;

    /* Set by each pass. */
    struct dfg_object *runs, *policies; /* Served ones, linked through their sibling field. */
    bool monitored;                     /* A policy or an unfinished run is among them. */

    size_t workers;
    bool sweeping, probing;
    enum dfg_contact contact;
    size_t sockets_to_sweep, sockets_to_probe; /* What the last such work needed, or 0. */

    bool probed;
    int64_t probed_at; /* On dfg_clock_ms(). Until it is probed, when monitoring began. */
    bool outdated;     /* A sweep has changed it since the last probe began. */
    struct dfg_trouble trouble;
    int64_t troubled_probes; /* In a row, with that reason. */

    struct dfg_cluster_metrics series;
};

/* Starts zeroed, but for its mutex. */
struct dfg_served {
    struct dfg_served_cluster **clusters; /* Sorted by namespace and name. */
    size_t count, capacity;
    char *policy_series; /* As text, or NULL. */
    /* Guards the list and all series against the metrics server and the workers. */
    pthread_mutex_t mutex;
};

void dfg_served_release(struct dfg_served *served);

/* Between begin and end, add each object that is served. The mutex is held meanwhile. A cluster
 * that none of them names is dropped. Out of memory, an object is left without a record. */
void dfg_served_begin(struct dfg_served *served);
void dfg_served_add(struct dfg_served *served, struct dfg_object *object);
void dfg_served_end(struct dfg_served *served);
/* Keeps only each cluster's last success. */
void dfg_served_stand_by(struct dfg_served *served);

enum dfg_probe_need { DFG_NO_PROBE_DUE, DFG_PROBE_TO_MONITOR, DFG_PROBE_FOR_POLICY };

/* now is on dfg_clock_ms(). */
enum dfg_probe_need dfg_probe_need(const struct dfg_served_cluster *cluster,
                                   const struct dfg_controller_settings *settings, int64_t now);
/* Whether clusters are probed even when no policy needs to know their sizes. */
bool dfg_monitors_clusters(const struct dfg_controller_settings *settings);
/* Whether the policy cannot decide without a probe, and may act on one now. */
bool dfg_policy_awaits_probe(const struct dfg_object *policy, int64_t now);
/* Whether a condition's reason is that of a probe that no member answered. */
bool dfg_is_probe_failure(const char *reason);

/* report is NULL if the probe did not get as far as the cluster. */
void dfg_served_note_probe(struct dfg_served *served, struct dfg_served_cluster *cluster,
                           const struct defrag_report *report);
void dfg_served_note_sweep(struct dfg_served_cluster *cluster, const struct defrag_report *report);

/* These two are safe from any thread. The page is NULL when out of memory; the caller frees it. */
void dfg_served_count_run(struct dfg_served *served, struct dfg_served_cluster *cluster,
                          const struct defrag_report *report);
char *dfg_served_metrics_page(void *context); /* That is the struct dfg_served. */
/* Replaces the series of all policies, from their conditions. False when out of memory. */
bool dfg_served_publish_policies(struct dfg_served *served);

#endif
