/* A report as the status of an EtcdDefrag. */
#ifndef DFG_REPORT_STATUS_H
#define DFG_REPORT_STATUS_H

#include "report/report.h"
#include "util/json_path.h"

cJSON *dfg_resource_status(const struct defrag_report *report);
/* Whether the phase is Complete or Failed. */
bool dfg_status_is_final(const cJSON *status);
/* Whether a stored run compacted, disarmed NOSPACE, or defragmented a member or failed to. */
bool dfg_run_changed_cluster(const cJSON *run);

#endif
