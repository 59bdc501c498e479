/* The members' /metrics, which each round of a probe reads anew. */
#ifndef DFG_PROBE_METRICS_H
#define DFG_PROBE_METRICS_H

#include "etcd/session.h"

/* One member's page. Starts zeroed. */
struct dfg_page {
    struct dfg_call call;
    int64_t asked_at;
    char separate_url[DFG_URL_SIZE]; /* A preset's metrics port, once the client port had none. */
};

/* Asks for the member's page, if we want it and have not asked yet. */
void dfg_page_ask(struct dfg_session *session, struct dfg_page *page,
                  const struct dfg_member *member);
/* Asks for those that are missing, reads what comes in time into the cluster, and drops the calls.
 * There is one page for each member, in the cluster's order. */
void dfg_page_collect_all(struct dfg_session *session, struct dfg_page *pages);

#endif
