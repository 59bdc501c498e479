/* A parallel look at every member. It only reads, and nothing in it goes through the raft log. */
#ifndef DFG_LOOK_H
#define DFG_LOOK_H

#include "etcd/session.h"

/* Brings session->cluster up to date. A member in trouble is no failure; being refused is. */
enum defrag_code dfg_look(struct dfg_session *session, struct defrag_error *err);

enum dfg_metrics_need { DFG_FOR_QUOTA, DFG_FOR_FORECAST };

/* Reads /metrics of the members for which it would tell us something new. */
void dfg_look_at_metrics(struct dfg_session *session, enum dfg_metrics_need need);

#endif
