/* --discovery-srv: finds a cluster's endpoints in DNS, under the names that etcdctl uses. */
#ifndef DFG_ETCD_SRV_H
#define DFG_ETCD_SRV_H

#include "core/reason.h"
#include "etcd/connection.h"
#include "util/endpoint.h"

/* Looks up DNS SRV records on a thread that nobody waits for, since the system's resolver can be
 * neither interrupted nor given a deadline. */

struct dfg_srv_lookup;

struct dfg_srv_records {
    const char *problem; /* Why there are none, or NULL. */
    size_t count;
    struct dfg_srv_record {
        char host[256]; /* Letters, digits, hyphens, underscores and dots. */
        int port;
    } list[DFG_MAX_ENDPOINTS / 2]; /* Two services fill a list of endpoints. The rest is dropped. */
};

/* Parses a name server's answer. */
void dfg_srv_answer_read(struct dfg_srv_records *out, const unsigned char *message, size_t size);

/* Fills in the endpoints of a connection that has a domain in their place, and leaves any other
 * alone. Waits for the shorter of the two timeouts at most. Sets *reason on failure. */
enum defrag_code dfg_srv_discover(enum dfg_reason *reason, struct dfg_connection *connection,
                                  const struct dfg_connection_settings *settings,
                                  const struct dfg_caller *caller, struct defrag_error *err);

#endif
