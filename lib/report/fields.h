/* A report's fields as JSON. They are the same that library users read by column. */
#ifndef DFG_REPORT_FIELDS_H
#define DFG_REPORT_FIELDS_H

#include "report/report.h"
#include "util/json.h"

/* Each has its own choice of fields, and its own names for them. */
enum dfg_document { DFG_STATUS_JSON, DFG_RESOURCE_STATUS };

/* Put one row's fields into the object, and append every row to its list at the path. When memory
 * runs out the object becomes invalid, as with dfg_put(). */
void dfg_put_fields(cJSON *object, const struct defrag_report *report, enum defrag_table table,
                    size_t row, enum dfg_document document);
void dfg_push_rows(cJSON *object, const char *path, const struct defrag_report *report,
                   enum defrag_table table, enum dfg_document document);

/* What `status -o json` prints. Returns NULL when out of memory. */
cJSON *dfg_status_json(const struct defrag_report *report);

#endif
