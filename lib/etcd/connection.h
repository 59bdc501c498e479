/* Where a cluster is, and who we are to it. */
#ifndef DFG_ETCD_CONNECTION_H
#define DFG_ETCD_CONNECTION_H

#include "etcd/presets.h"
#include "http/tls.h"
#include "options/options.h"
#include "util/endpoint.h"

#include <stdbool.h>

/* Whether the host is [POD.]SERVICE.NAMESPACE.svc[.cluster.local]. Any other ending could be a
 * domain that somebody has registered, as SERVICE.NAMESPACE is in a namespace called "dev". */
bool dfg_is_service_host(const char *host, const char *namespace_name);

/* Which SRV records may supply the endpoints. Until dfg_srv_discover() there are then none. */
enum dfg_discovery { DFG_NO_DISCOVERY, DFG_DISCOVER_TLS, DFG_DISCOVER_ANY };

struct dfg_connection {
    struct dfg_endpoint endpoints[DFG_MAX_ENDPOINTS];
    size_t count;
    enum dfg_discovery discovery;
    struct dfg_tls tls;
    char *user, *password; /* Owned. Both or neither. */
    bool network_only;     /* Ignore the Unix sockets that members advertise. */
    bool alternatives;     /* The endpoints are a preset's guesses, so some are bound to fail. */
    /* If not NULL, only the Services of this Kubernetes namespace may be dialled. Borrowed. */
    const char *password_namespace;
    /* If not empty, only TLS hosts within this domain may be dialled. */
    char password_domain[256];
    const struct dfg_distribution *distribution; /* The preset's, or NULL. */
    /* The shortest pause in which a liveness probe can get a member killed, or 0 if we know none.
     */
    int64_t fatal_pause_ms;
};

/* Applies the connection options or a preset, and reads and checks their files. Dials nothing.
 * Release *out whatever the result. */
enum defrag_code dfg_connection_from_options(struct dfg_connection *out,
                                             const struct defrag_options *options,
                                             struct defrag_error *err);
void dfg_connection_release(struct dfg_connection *connection);

#define DFG_OUTSIDE_DOMAIN                                                                         \
    "The system's CAs vouch for anybody's host, so the login stays within the domain. Give the "   \
    "cluster's own CA with --cacert, or list its members in --endpoints."

/* False for a host that password_domain keeps the login from. */
bool dfg_connection_is_in_domain(const struct dfg_connection *connection,
                                 const struct dfg_endpoint *endpoint);

/* A preset's advice for when no endpoint answers, or for when another member does not. Each returns
 * NULL if there is none. */
const char *dfg_connection_advice_if_silent(const struct dfg_connection *connection);
const char *dfg_connection_advice_on_member(const struct dfg_connection *connection);

#endif
