/* Probes every member in parallel. It only reads, and nothing in it goes through the raft log. */
#ifndef DFG_PROBE_PROBE_H
#define DFG_PROBE_PROBE_H

#include "etcd/connection.h"
#include "etcd/session.h"
#include "etcd/world.h"

/* Brings session->cluster up to date. An unhealthy member is not an error; denied access is. */
enum defrag_code dfg_probe(struct dfg_session *session, struct defrag_error *err);

/* A cluster that has said nothing for this long counts as silent. */
#define DFG_PING_PROMPT_MS DFG_SECOND

/* Asks every endpoint for the member list, without logging in. Returns true as soon as etcd
 * answers, even with an error. It is also true if every call fails promptly, or on a request to
 * cancel, since the sweep that follows explains those. It waits for timeout_ms if patient,
 * and else for DFG_PING_PROMPT_MS. */
bool dfg_ping(struct dfg_world *world, const struct dfg_connection *connection, int64_t timeout_ms,
              const struct defrag_cancel *cancel, bool patient, struct defrag_error *err);

#endif
