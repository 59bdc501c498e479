/* Holds the transfers that wait for a host name, and hands them back to libcurl with its addresses.
 * Transfers to one host share a lookup, so a silent name server costs one thread per name. */
#ifndef DFG_HTTP_RESOLVER_H
#define DFG_HTTP_RESOLVER_H

#include "http/request.h"

/* Starts zeroed. */
struct dfg_resolver {
    struct dfg_pending_name *names;
    struct dfg_job *waiting;
    struct dfg_task *task; /* Counts the handle's sockets. May be NULL. */
};

/* Makes libcurl end the transfer with job->needs_lookup where it would have asked DNS. */
bool dfg_resolver_intercept(struct dfg_job *job);
/* Takes over a transfer that ended in that way. */
void dfg_resolver_hold(struct dfg_resolver *resolver, struct dfg_job *job);
/* Restarts the transfers whose name is resolved, and ends those that failed or timed out. */
void dfg_resolver_advance(struct dfg_resolver *resolver);
/* Returns timeout_ms, or less if dfg_resolver_advance() has work to do sooner. */
int64_t dfg_resolver_timeout(const struct dfg_resolver *resolver, int64_t timeout_ms);
/* Accepts a transfer that is not held. */
void dfg_resolver_forget(struct dfg_resolver *resolver, const struct dfg_job *job);
void dfg_resolver_release(struct dfg_resolver *resolver);

#endif
