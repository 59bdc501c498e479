/* Which proxy a server is reached through, as Go's programs decide it. libcurl must not decide:
 * it would match NO_PROXY against the TLS server name, and not the host that is dialled. */
#ifndef DFG_HTTP_PROXY_H
#define DFG_HTTP_PROXY_H

#include "http/http.h"

/* Returns "" for none. */
const char *dfg_proxy_for(const struct dfg_server *server);

struct dfg_address {
    char host[256]; /* With brackets for IPv6. */
    int port;
};

/* Rewrites a proxy setting so that libcurl reads it as Go would, and gives its host and port.
 * Returns NULL if it is not a proxy URL. Release the result with dfg_free_secret(). */
char *dfg_proxy_url(struct dfg_address *address, const char *setting);

/* Whether a NO_PROXY list names the endpoint: by "*", a domain, an address or a network. */
bool dfg_proxy_exempts(const char *list, const struct dfg_endpoint *endpoint);

#endif
