/* Metrics, as a page or a file. */
#ifndef DFG_REPORT_METRICS_H
#define DFG_REPORT_METRICS_H

#include "report/report.h"

struct dfg_member_metrics {
    char name[DFG_NAME_SIZE];
    enum defrag_outcome outcome;
    enum dfg_reason reason;
    int64_t db_size, in_use, quota, pause_ms, reclaimed;
};

struct dfg_member_list {
    size_t count;
    struct dfg_member_metrics *each;
};

struct dfg_culprit_metrics {
    int64_t bytes; /* 0 if there is none. */
    enum dfg_filling filling;
    char words[DFG_NAME_SIZE];
};

/* A report is far too large to keep one for each of thousands of clusters. */
struct dfg_cluster_metrics {
    char *labels; /* Escaped, without the braces. */
    int64_t last_run, last_success, duration, defragmented, deferrals;
    enum defrag_code code;
    enum dfg_reason reason;
    struct dfg_member_list swept; /* As the last run left them. */

    int64_t last_probe, up, nospace, members, healthy_members;
    struct dfg_member_list measured;    /* By the last probe, or by a run after it. */
    struct dfg_culprit_metrics culprit; /* Only a guard looks for one. */
};

/* Borrows its strings. */
struct dfg_policy_metrics {
    const char *namespace_name, *cluster_name, *name, *state;
    bool active;
};

/* Marks a number that has no sample. It is not DFG_UNKNOWN, since a file can grow by any amount. */
#define DFG_NO_SAMPLE INT64_MIN

/* Starts a cluster of which nothing is known. namespace_name may be NULL. False without memory. */
bool dfg_cluster_metrics_init(struct dfg_cluster_metrics *cluster, const char *namespace_name,
                              const char *cluster_name);
void dfg_cluster_metrics_release(struct dfg_cluster_metrics *cluster);
/* Keeps the last success. */
void dfg_cluster_metrics_forget_run(struct dfg_cluster_metrics *cluster);
void dfg_cluster_metrics_forget_probe(struct dfg_cluster_metrics *cluster);
/* Takes in a run that has ended. */
void dfg_cluster_metrics_update(struct dfg_cluster_metrics *cluster,
                                const struct defrag_report *report);
/* Takes in a probe. Its members' sizes then stand in for those of the last run. */
void dfg_cluster_metrics_update_probe(struct dfg_cluster_metrics *cluster,
                                      const struct defrag_report *report);

/* Takes in a pass over the pages: what keeps the file above this size, if data does. */
void dfg_cluster_metrics_name_culprit(struct dfg_cluster_metrics *cluster,
                                      const struct dfg_contents *contents, int64_t limit);

/* These two return NULL when out of memory. The caller frees the text. */
char *dfg_metrics_text(const struct dfg_cluster_metrics *clusters, size_t count);
char *dfg_policy_metrics_text(const struct dfg_policy_metrics *policies, size_t count);
/* Reads back, from an earlier text, the numbers that outlive a run. */
void dfg_metrics_read_back(struct dfg_cluster_metrics *cluster, const char *text);

/* Replaces the file atomically. What it says of the last success survives a run that is none.
 * cluster_name may be NULL. */
enum defrag_code dfg_metrics_write_file(const char *path, const char *cluster_name,
                                        const struct defrag_report *report,
                                        struct defrag_error *err);
/* Fails with DEFRAG_EINVAL, before a run, if the file could not be written after it. */
enum defrag_code dfg_metrics_check_file(const char *path, struct defrag_error *err);

#endif
