/* A parallel look at every member. It only reads, and nothing in it goes through the raft log. */
#ifndef DFG_PROBE_H
#define DFG_PROBE_H

#include "etcd/session.h"

/* Brings session->cluster up to date. A member in trouble is no failure; being refused is. */
enum defrag_code dfg_probe(struct dfg_session *session, struct defrag_error *err);

/* For look.c. The calls are zeroed, one for each member, and run side by side with its questions.
 * The second function takes what has come in time, and drops them all. */
void dfg_metrics_ask(struct dfg_session *session, struct dfg_call *call,
                     const struct dfg_member *member);
void dfg_metrics_collect(struct dfg_session *session, struct dfg_call *calls);

#endif
