/* The struct dfg_world that talks to real etcd. It picks each endpoint's transport and keeps us
 * logged in. */
#ifndef DFG_ETCD_CLIENT_H
#define DFG_ETCD_CLIENT_H

#include "etcd/connection.h"
#include "etcd/world.h"

/* Borrows its arguments. Returns NULL when out of memory. */
struct dfg_world *dfg_client_new(const struct dfg_connection *connection,
                                 const struct dfg_connection_settings *settings,
                                 const struct dfg_caller *caller);
/* Every call must be done or abandoned. */
void dfg_client_free(struct dfg_world *world);

#endif
