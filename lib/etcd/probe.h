/* Probes every member in parallel. It only reads, and nothing in it goes through the raft log. */
#ifndef DFG_PROBE_H
#define DFG_PROBE_H

#include "etcd/session.h"

/* Brings session->cluster up to date. An unhealthy member is not an error; denied access is. */
enum defrag_code dfg_probe(struct dfg_session *session, struct defrag_error *err);

/* In probe_metrics.c, for probe.c. Each member has one call, zeroed at first, which runs beside the
 * probe's others. dfg_metrics_collect() reads the pages that came in time, and drops the calls. */
void dfg_metrics_ask(struct dfg_session *session, struct dfg_call *call,
                     const struct dfg_member *member);
void dfg_metrics_collect(struct dfg_session *session, struct dfg_call *calls);

#endif
