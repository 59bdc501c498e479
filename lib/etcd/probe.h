/* Probes every member in parallel. It only reads, and nothing in it goes through the raft log. */
#ifndef DFG_PROBE_H
#define DFG_PROBE_H

#include "etcd/session.h"

/* Brings session->cluster up to date. An unhealthy member is not an error; denied access is.
 * Pages of metrics that have not been forgotten serve again. */
enum defrag_code dfg_probe(struct dfg_session *session, struct defrag_error *err);
/* Adds the metrics to the last probe, and to all later ones. Returns false if that took so long
 * that the probe must be repeated. */
bool dfg_probe_add_metrics(struct dfg_session *session);

#endif
