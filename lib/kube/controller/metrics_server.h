/* The metrics of a reconciler's clusters and policies, and their HTTP server. */
#ifndef DFG_METRICS_SERVER_H
#define DFG_METRICS_SERVER_H

#include "report/metrics_text.h"

/* The last run and probe of each cluster, and each policy's state. Safe to share between threads.
 */
struct dfg_metrics;

/* Returns NULL when out of memory. */
struct dfg_metrics *dfg_metrics_new(void);
void dfg_metrics_free(struct dfg_metrics *metrics);
void dfg_metrics_record(struct dfg_metrics *metrics, const char *namespace_name,
                        const char *cluster_name, const struct defrag_report *report);
void dfg_metrics_record_probe(struct dfg_metrics *metrics, const char *namespace_name,
                              const char *cluster_name, const struct defrag_report *report);
/* For a cluster that is no longer probed. */
void dfg_metrics_forget_probe(struct dfg_metrics *metrics, const char *namespace_name,
                              const char *cluster_name);
/* Replaces all the policies' series. False when out of memory. */
bool dfg_metrics_set_policies(struct dfg_metrics *metrics,
                              const struct dfg_policy_metrics *policies, size_t count);
/* Brings back a last success from before this process started, unless a later one is known. */
void dfg_metrics_recall_success(struct dfg_metrics *metrics, const char *namespace_name,
                                const char *cluster_name, int64_t unix_seconds);
/* Keeps only each cluster's last success. */
void dfg_metrics_stand_by(struct dfg_metrics *metrics);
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
