/* --discovery-srv: finds a cluster's endpoints in DNS, under the names that etcdctl uses. */
#ifndef DFG_SRV_H
#define DFG_SRV_H

#include "core/reason.h"
#include "etcd/connection.h"

/* Fills in the endpoints of a connection that has a domain in their place, and leaves any other
 * alone. Waits for the shorter of the two timeouts at most. Sets *reason on failure. */
enum defrag_code dfg_srv_discover(enum dfg_reason *reason, struct dfg_connection *connection,
                                  const struct dfg_connection_settings *settings,
                                  const struct dfg_caller *caller, struct defrag_error *err);

#endif
