/* The report of status as JSON. */
#ifndef DFG_STATUS_JSON_H
#define DFG_STATUS_JSON_H

#include "report/report.h"
#include "util/json.h"

/* What `status -o json` prints. Returns NULL when out of memory. */
cJSON *dfg_status_json(const struct defrag_report *report);

/* Names the host and the version that made the report. Returns false when out of memory. */
bool dfg_put_runner(cJSON *json, const struct defrag_report *report);

#endif
