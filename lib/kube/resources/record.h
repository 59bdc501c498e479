/* Storing a run that has already ended. */
#ifndef DFG_RECORD_H
#define DFG_RECORD_H

#include "kube/client/api.h"
#include "report/report.h"

/* Takes over run, which has its name, its namespace and the spec that was carried out. Labels it
 * with the mark, and stores it with the report's status and Events. Tries for --wait, a minute at
 * most. */
enum defrag_code dfg_record_write(struct dfg_api *api, cJSON *run, const char *mark,
                                  const struct defrag_report *report, struct defrag_error *err);

/* Applies --ttl and --history-limit to the records of --cluster-name. The named one stays. */
enum defrag_code dfg_record_prune(struct dfg_api *api, const char *newest,
                                  struct defrag_error *err);

#endif
