/* The cheapest test of whether a cluster would keep a worker waiting. */
#ifndef DFG_PING_H
#define DFG_PING_H

#include "etcd/connection.h"
#include "etcd/world.h"

/* A cluster that has said nothing for this long counts as silent. */
#define DFG_PING_PROMPT_MS DFG_SECOND

/* Asks every endpoint for the member list, without logging in. Returns true as soon as etcd
 * answers, even with an error. It is also true if every call fails promptly, or on a request to
 * cancel, since the sweep that follows explains those. It waits for timeout_ms if patient,
 * and else for DFG_PING_PROMPT_MS. */
bool dfg_ping(struct dfg_world *world, const struct dfg_connection *connection, int64_t timeout_ms,
              const struct defrag_cancel *cancel, bool patient, struct defrag_error *err);

#endif
