#include "report/metrics.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The first line names the cluster. What is read from the rest must survive being written. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct defrag_report deferred = { .result.code = DEFRAG_EDEFERRED };
    char *old = strndup((const char *)data, size);
    char *name = strndup(old, strcspn(old, "\n"));
    struct dfg_cluster_metrics cluster;

    dfg_cluster_metrics_init(&cluster, NULL, name);
    dfg_metrics_read_back(&cluster, old);
    int64_t last_success = cluster.last_success;
    dfg_cluster_metrics_update(&cluster, &deferred);
    char *text = dfg_metrics_text(&cluster, 1);
    dfg_metrics_read_back(&cluster, text);
    if (cluster.last_success != last_success)
        abort();
    dfg_cluster_metrics_release(&cluster);
    free(text);
    free(name);
    free(old);
    return 0;
}
