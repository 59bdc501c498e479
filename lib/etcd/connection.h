/* Where a cluster is, and who we are to it. */
#ifndef DFG_CONNECTION_H
#define DFG_CONNECTION_H

#include "http/tls.h"
#include "options/options.h"
#include "util/endpoint.h"

struct dfg_connection {
    struct dfg_endpoint endpoints[DFG_MAX_ENDPOINTS];
    size_t count;
    struct dfg_tls tls;
    char *user, *password; /* Owned. Both or neither. */
    bool network_only;     /* Ignore the Unix sockets that members advertise. */
    bool alternatives;     /* The endpoints are guesses at one member, so some are bound to fail. */
};

/* Applies the connection options or a preset, and reads and checks their files. Dials nothing.
 * Release *out whatever the result. */
enum defrag_code dfg_connection_from_options(struct dfg_connection *out,
                                             const struct defrag_options *options,
                                             struct defrag_error *err);
void dfg_connection_release(struct dfg_connection *connection);

#endif
