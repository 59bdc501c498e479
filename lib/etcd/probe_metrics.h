/* The members' /metrics, as a part of the probe. A page takes a member about five milliseconds,
 * several times as long as the rest of a probe, so it is read no more often than needed. */
#ifndef DFG_PROBE_METRICS_H
#define DFG_PROBE_METRICS_H

#include "etcd/session.h"

/* Asks for the member's page, if we want one and have none. */
void dfg_pages_ask(struct dfg_session *session, const struct dfg_member *member);
/* Asks for the pages that are still missing, and reads those that come in time into the cluster. */
void dfg_pages_collect(struct dfg_session *session);

/* Drops all pages, so that the next probe asks again. */
void dfg_pages_forget(struct dfg_session *session);
/* The same, but keeps those of the last few moments. */
void dfg_pages_forget_old(struct dfg_session *session);
/* Starts on the next probe's pages, which are its slowest part. */
void dfg_pages_ask_ahead(struct dfg_session *session);

#endif
