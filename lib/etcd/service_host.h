/* The host names that Kubernetes gives to Services and their pods. */
#ifndef DFG_SERVICE_HOST_H
#define DFG_SERVICE_HOST_H

#include <stdbool.h>

/* Whether the host is [POD.]SERVICE.NAMESPACE.svc[.cluster.local]. Any other ending could be a
 * domain that somebody has registered, as SERVICE.NAMESPACE is in a namespace called "dev". */
bool dfg_is_service_host(const char *host, const char *namespace_name);

#endif
