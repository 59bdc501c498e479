/* The file that --metrics-file names. */
#ifndef DFG_METRICS_FILE_H
#define DFG_METRICS_FILE_H

#include "report/report.h"

/* Replaces the file atomically. What it says of the last success survives a run that is none.
 * cluster_name may be NULL. */
enum defrag_code dfg_metrics_write_file(const char *path, const char *cluster_name,
                                        const struct defrag_report *report,
                                        struct defrag_error *err);
/* Fails with DEFRAG_EINVAL, before a run, if the file could not be written after it. */
enum defrag_code dfg_metrics_check_file(const char *path, struct defrag_error *err);

#endif
