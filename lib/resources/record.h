/* Storing a run that has already ended. */
#ifndef DFG_RESOURCES_RECORD_H
#define DFG_RESOURCES_RECORD_H

#include "kube/api.h"
#include "report/report.h"

/* Takes over run, which has its name, its namespace and the spec that was carried out. Stores it
 * with the report's status and Events, and with label as the value of DFG_RECORD_LABEL. Retries for
 * wait_ms, but a minute at most. */
enum defrag_code dfg_record_write(struct dfg_api *api, cJSON *run, const char *label,
                                  const struct defrag_report *report, int64_t wait_ms,
                                  struct defrag_error *err);

#endif
