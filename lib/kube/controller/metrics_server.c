/* The metrics of a reconciler's clusters and policies, served over HTTP. */
#include "kube/controller/metrics_server.h"

#include "kube/controller/metrics_socket.h"

#include <microhttpd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define HEARTBEAT_LIMIT_SECONDS 60
#define MAX_CONNECTIONS 64U
#define IDLE_SECONDS 10U

struct dfg_metrics {
    pthread_mutex_t mutex;
    struct dfg_cluster_metrics *clusters; /* Sorted by their labels. */
    size_t count, capacity;
    char *policy_text; /* May be NULL. */
    _Atomic int64_t heartbeat;
    struct MHD_Daemon *daemon;
};

static int64_t monotonic_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

struct dfg_metrics *dfg_metrics_new(void)
{
    struct dfg_metrics *metrics = calloc(1, sizeof(*metrics));

    if (metrics) {
        pthread_mutex_init(&metrics->mutex, NULL);
        dfg_metrics_heartbeat(metrics);
    }
    return metrics;
}

void dfg_metrics_free(struct dfg_metrics *metrics)
{
    if (!metrics)
        return;
    if (metrics->daemon)
        MHD_stop_daemon(metrics->daemon);
    for (size_t i = 0; i < metrics->count; i++)
        dfg_cluster_metrics_release(&metrics->clusters[i]);
    free(metrics->clusters);
    free(metrics->policy_text);
    pthread_mutex_destroy(&metrics->mutex);
    free(metrics);
}

void dfg_metrics_heartbeat(struct dfg_metrics *metrics)
{
    metrics->heartbeat = monotonic_seconds();
}

/* Sets *position to where the labels are, or belong. */
static bool find(size_t *position, const struct dfg_metrics *metrics, const char *labels)
{
    size_t low = 0, high = metrics->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(metrics->clusters[middle].labels, labels) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *position = low;
    return low < metrics->count && strcmp(metrics->clusters[low].labels, labels) == 0;
}

static bool make_room(struct dfg_metrics *metrics)
{
    if (metrics->count < metrics->capacity)
        return true;
    size_t capacity = 2 * metrics->capacity + 16;
    void *grown = reallocarray(metrics->clusters, capacity, sizeof(*metrics->clusters));
    if (!grown)
        return false;
    metrics->clusters = grown;
    metrics->capacity = capacity;
    return true;
}

/* Returns NULL when out of memory. The caller holds the mutex. */
static struct dfg_cluster_metrics *find_or_add(struct dfg_metrics *metrics,
                                               const char *namespace_name, const char *cluster_name)
{
    struct dfg_cluster_metrics fresh;
    size_t at;

    if (!make_room(metrics) || !dfg_cluster_metrics_init(&fresh, namespace_name, cluster_name))
        return NULL;
    if (find(&at, metrics, fresh.labels)) {
        dfg_cluster_metrics_release(&fresh);
        return &metrics->clusters[at];
    }
    struct dfg_cluster_metrics *slot = &metrics->clusters[at];
    memmove(slot + 1, slot, (metrics->count++ - at) * sizeof(*slot));
    *slot = fresh;
    return slot;
}

/* The caller holds the mutex. */
static void drop(struct dfg_metrics *metrics, struct dfg_cluster_metrics *slot)
{
    size_t later = --metrics->count - (size_t)(slot - metrics->clusters);

    dfg_cluster_metrics_release(slot);
    memmove(slot, slot + 1, later * sizeof(*slot));
}

void dfg_metrics_record(struct dfg_metrics *metrics, const char *namespace_name,
                        const char *cluster_name, const struct defrag_report *report)
{
    pthread_mutex_lock(&metrics->mutex);
    struct dfg_cluster_metrics *cluster = find_or_add(metrics, namespace_name, cluster_name);
    if (cluster)
        dfg_cluster_metrics_update(cluster, report);
    pthread_mutex_unlock(&metrics->mutex);
}

void dfg_metrics_record_probe(struct dfg_metrics *metrics, const char *namespace_name,
                              const char *cluster_name, const struct defrag_report *report)
{
    pthread_mutex_lock(&metrics->mutex);
    struct dfg_cluster_metrics *cluster = find_or_add(metrics, namespace_name, cluster_name);
    if (cluster)
        dfg_cluster_metrics_update_probe(cluster, report);
    pthread_mutex_unlock(&metrics->mutex);
}

void dfg_metrics_forget_probe(struct dfg_metrics *metrics, const char *namespace_name,
                              const char *cluster_name)
{
    pthread_mutex_lock(&metrics->mutex);
    struct dfg_cluster_metrics *cluster = find_or_add(metrics, namespace_name, cluster_name);
    if (cluster && cluster->last_run == DFG_NO_SAMPLE && cluster->last_success == DFG_NO_SAMPLE)
        drop(metrics, cluster);
    else if (cluster)
        dfg_cluster_metrics_forget_probe(cluster);
    pthread_mutex_unlock(&metrics->mutex);
}

bool dfg_metrics_set_policies(struct dfg_metrics *metrics,
                              const struct dfg_policy_metrics *policies, size_t count)
{
    char *text = dfg_policy_metrics_text(policies, count);

    pthread_mutex_lock(&metrics->mutex);
    free(metrics->policy_text);
    metrics->policy_text = text;
    pthread_mutex_unlock(&metrics->mutex);
    return text != NULL;
}

void dfg_metrics_recall_success(struct dfg_metrics *metrics, const char *namespace_name,
                                const char *cluster_name, int64_t unix_seconds)
{
    pthread_mutex_lock(&metrics->mutex);
    struct dfg_cluster_metrics *cluster = find_or_add(metrics, namespace_name, cluster_name);
    if (cluster && unix_seconds > 0 && unix_seconds > cluster->last_success)
        cluster->last_success = unix_seconds;
    pthread_mutex_unlock(&metrics->mutex);
}

void dfg_metrics_stand_by(struct dfg_metrics *metrics)
{
    pthread_mutex_lock(&metrics->mutex);
    for (size_t i = 0; i < metrics->count; i++) {
        dfg_cluster_metrics_forget_run(&metrics->clusters[i]);
        dfg_cluster_metrics_forget_probe(&metrics->clusters[i]);
    }
    free(metrics->policy_text);
    metrics->policy_text = NULL;
    pthread_mutex_unlock(&metrics->mutex);
}

void dfg_metrics_forget(struct dfg_metrics *metrics, const char *namespace_name,
                        const char *cluster_name)
{
    pthread_mutex_lock(&metrics->mutex);
    struct dfg_cluster_metrics *slot = find_or_add(metrics, namespace_name, cluster_name);
    if (slot)
        drop(metrics, slot);
    pthread_mutex_unlock(&metrics->mutex);
}

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned status, const char *text)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);

    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            "text/plain; version=0.0.4; charset=utf-8");
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

static enum MHD_Result reply_with_metrics(struct MHD_Connection *connection,
                                          struct dfg_metrics *metrics)
{
    char *text = NULL;

    pthread_mutex_lock(&metrics->mutex);
    char *clusters = dfg_metrics_text(metrics->clusters, metrics->count);
    if (clusters &&
        asprintf(&text, "%s%s", clusters, metrics->policy_text ? metrics->policy_text : "") < 0)
        text = NULL;
    pthread_mutex_unlock(&metrics->mutex);
    free(clusters);
    enum MHD_Result queued = text ? reply(connection, MHD_HTTP_OK, text) : MHD_NO;
    free(text);
    return queued;
}

static enum MHD_Result serve(void *context, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *upload,
                             size_t *upload_size, // NOLINT(readability-non-const-parameter)
                             void **request)
{
    struct dfg_metrics *metrics = context;

    (void)version, (void)upload, (void)upload_size, (void)request;
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "use GET\n");
    if (strcmp(path, "/metrics") == 0)
        return reply_with_metrics(connection, metrics);
    if (strcmp(path, "/healthz") != 0)
        return reply(connection, MHD_HTTP_NOT_FOUND, "see /metrics and /healthz\n");
    if (monotonic_seconds() - metrics->heartbeat > HEARTBEAT_LIMIT_SECONDS)
        return reply(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "the reconciler is stuck\n");
    return reply(connection, MHD_HTTP_OK, "ok\n");
}

enum defrag_code dfg_metrics_listen(struct dfg_metrics *metrics, const char *address,
                                    struct defrag_error *err)
{
    int fd;

    enum defrag_code rc = dfg_metrics_socket(&fd, address, err);
    if (rc != DEFRAG_OK)
        return rc;
    metrics->daemon =
        MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, serve, metrics,
                         MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
                         MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    if (!metrics->daemon)
        return dfg_fail(err, DEFRAG_EFAILED, "--metrics-listen %s: cannot start the server",
                        address);
    return DEFRAG_OK;
}
