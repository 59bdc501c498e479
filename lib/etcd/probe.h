/* Probes every member in parallel. It only reads, and nothing in it goes through the raft log. */
#ifndef DFG_PROBE_H
#define DFG_PROBE_H

#include "etcd/session.h"

/* Brings session->cluster up to date. An unhealthy member is not an error; denied access is. */
enum defrag_code dfg_probe(struct dfg_session *session, struct defrag_error *err);

#endif
