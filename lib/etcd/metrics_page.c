/* Parses Prometheus text, and keeps the samples that we use. */
#include "etcd/metrics_page.h"

#include "core/cluster.h"
#include "util/text.h"

#include <stdlib.h>
#include <string.h>

/* The sample's value, or 0. Read as a quantity: exactly, and in any locale. */
static int64_t value_of(const char *line)
{
    const char *value = strrchr(line, ' ');
    int64_t number = 0;

    return value && dfg_parse_quantity(&number, value + 1) ? number : 0;
}

/* A sample's value where it counts something, and kept small enough to be added up. */
static int64_t count_of(const char *line)
{
    int64_t value = value_of(line);

    return value > 0 && value <= UINT32_MAX ? value : 0;
}

/* A call is in flight from when it is counted as started until it is counted as handled. */
static void read_calls(Dfg__Metrics *metrics, const char *line)
{
    bool started = dfg_starts_with(line, "grpc_server_started_total{");

    if (!started && !dfg_starts_with(line, "grpc_server_handled_total{"))
        return;
    if (strstr(line, "grpc_method=\"Snapshot\""))
        metrics->snapshots_in_flight += started ? count_of(line) : -count_of(line);
    else if (strstr(line, "grpc_method=\"Defragment\""))
        *(started ? &metrics->defrags_received : &metrics->defrags_answered) += count_of(line);
}

static void read_peer(Dfg__Metrics *metrics, const char *line)
{
    static const char label[] = "Remote=\"";
    const char *remote = strstr(line, label);

    if (remote && value_of(line) == 1 && metrics->n_active_peers < DFG_MAX_MEMBERS)
        metrics->active_peers[metrics->n_active_peers++] =
            strtoull(remote + strlen(label), NULL, 16);
}

static void read_line(Dfg__Metrics *metrics, const char *line)
{
    /* Most of a page's lines are these. */
    if (dfg_starts_with(line, "grpc_server_"))
        read_calls(metrics, line);
    else if (dfg_starts_with(line, "etcd_server_quota_backend_bytes "))
        metrics->quota = value_of(line);
    else if (dfg_starts_with(line, "etcd_disk_defrag_inflight "))
        metrics->defrag_running = count_of(line) > 0;
    else if (dfg_starts_with(line, "etcd_network_snapshot_send_inflights_total{"))
        metrics->snapshots_in_flight += count_of(line);
    else if (dfg_starts_with(line, "etcd_debugging_mvcc_keys_total "))
        metrics->keys = count_of(line);
    else if (dfg_starts_with(line, "process_start_time_seconds "))
        metrics->started_at = count_of(line);
    else if (dfg_starts_with(line, "etcd_network_active_peers{"))
        read_peer(metrics, line);
}

Dfg__Metrics *dfg_metrics_page_read(const char *page)
{
    Dfg__Metrics *metrics = malloc(sizeof(*metrics));
    uint64_t *peers = calloc(DFG_MAX_MEMBERS, sizeof(*peers));

    if (!metrics || !peers) {
        free(metrics);
        free(peers);
        return NULL;
    }
    dfg__metrics__init(metrics);
    metrics->active_peers = peers;
    for (size_t length; *page; page += length + (page[length] != '\0')) {
        char line[256] = "";

        length = strcspn(page, "\r\n");
        if (length < sizeof(line) && *page != '#')
            read_line(metrics, memcpy(line, page, length));
    }
    return metrics;
}
