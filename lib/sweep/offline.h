/* status from a database's file, with no server. */
#ifndef DFG_OFFLINE_H
#define DFG_OFFLINE_H

#include "etcd/connection.h"
#include "report/report.h"

/* Reads the path of --offline, and ends the report. */
void dfg_status_offline(struct defrag_report *report, const struct defrag_options *options);

/* For the ended report of a status. If nothing answered at a preset's own addresses, and the member
 * of this machine is stopped, it is ended anew with what that member's folder tells. */
void dfg_status_if_stopped(struct defrag_report *report, const struct defrag_options *options,
                           const struct dfg_connection *connection);

#endif
