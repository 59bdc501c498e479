/* The metrics of a reconciler's clusters, and their HTTP server. */
#ifndef DFG_METRICS_SERVER_H
#define DFG_METRICS_SERVER_H

#include "report/report.h"

/* The last run of each of many clusters. Safe to share between threads. */
struct dfg_metrics;

/* Returns NULL when out of memory. */
struct dfg_metrics *dfg_metrics_new(void);
void dfg_metrics_free(struct dfg_metrics *metrics);
void dfg_metrics_record(struct dfg_metrics *metrics, const char *namespace_name,
                        const char *cluster_name, const struct defrag_report *report);
/* Brings back a last success from before this process started, unless a later one is known. */
void dfg_metrics_recall_success(struct dfg_metrics *metrics, const char *namespace_name,
                                const char *cluster_name, int64_t unix_seconds);
/* Keeps only each cluster's last success. */
void dfg_metrics_forget_runs(struct dfg_metrics *metrics);
/* Drops a cluster that no object names any more. */
void dfg_metrics_forget(struct dfg_metrics *metrics, const char *namespace_name,
                        const char *cluster_name);

/* Serves /metrics and /healthz on "[host]:port" from a thread of its own, until metrics is freed.
 */
enum defrag_code dfg_metrics_listen(struct dfg_metrics *metrics, const char *address,
                                    struct defrag_error *err);
/* /healthz fails once this has not been called for a minute. */
void dfg_metrics_heartbeat(struct dfg_metrics *metrics);

#endif
