#include "etcd/metrics_page.h"

#include "core/cluster.h"
#include "core/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The sample's value times 10^scale, or 0. Read as a quantity: exactly, and in any locale. */
static int64_t value_of(const char *line, int scale)
{
    const char *value = strrchr(line, ' ');
    char scaled[80];
    int64_t number = 0;

    if (!value)
        return 0;

    size_t length = strcspn(++value, "e");
    long exponent = value[length] ? strtol(value + length + 1, NULL, 10) : 0;
    if (exponent < -99 || exponent > 99)
        return 0;
    snprintf(scaled, sizeof(scaled), "%.*se%ld", (int)length, value, exponent + scale);
    return dfg_parse_quantity(&number, scaled) ? number : 0;
}

static void read_line(Pb__Metrics *metrics, const char *line)
{
    static const char remote_label[] = "Remote=\"";
    const char *remote = strstr(line, remote_label);

    if (dfg_starts_with(line, "etcd_server_quota_backend_bytes "))
        metrics->quota = value_of(line, 0);
    else if (dfg_starts_with(line, "etcd_disk_backend_defrag_duration_seconds_count "))
        metrics->defrag_count = value_of(line, 0);
    else if (dfg_starts_with(line, "etcd_disk_backend_defrag_duration_seconds_sum "))
        metrics->defrag_total_ms = value_of(line, 3);
    else if (dfg_starts_with(line, "etcd_network_active_peers{") && remote &&
             value_of(line, 0) == 1 && metrics->n_active_peers < DFG_MAX_MEMBERS)
        metrics->active_peers[metrics->n_active_peers++] =
            strtoull(remote + strlen(remote_label), NULL, 16);
}

Pb__Metrics *dfg_metrics_page_read(const char *page)
{
    Pb__Metrics *metrics = malloc(sizeof(*metrics));
    uint64_t *peers = calloc(DFG_MAX_MEMBERS, sizeof(*peers));

    if (!metrics || !peers) {
        free(metrics);
        free(peers);
        return NULL;
    }
    pb__metrics__init(metrics);
    metrics->active_peers = peers;
    for (size_t length; *page; page += length + (page[length] != '\0')) {
        char line[256] = "";

        length = strcspn(page, "\r\n");
        if (length < sizeof(line) && dfg_starts_with(page, "etcd_"))
            read_line(metrics, memcpy(line, page, length));
    }
    return metrics;
}
