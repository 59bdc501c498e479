/* Tells the Services of one namespace from all other hosts. */
#include "etcd/service_host.h"

#include <string.h>
#include <strings.h>

#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"

/* Returns what follows the first label and its dot, or "" if the host starts otherwise. */
static const char *parent_domain(const char *host)
{
    size_t length = strspn(host, LABEL_CHARACTERS);

    return length > 0 && host[length] == '.' ? host + length + 1 : "";
}

static bool is_domain_of(const char *domain, const char *namespace_name)
{
    size_t length = strlen(namespace_name);

    return strncasecmp(domain, namespace_name, length) == 0 &&
           (strcasecmp(domain + length, ".svc") == 0 ||
            strcasecmp(domain + length, ".svc.cluster.local") == 0);
}

bool dfg_is_service_host(const char *host, const char *namespace_name)
{
    const char *parent = parent_domain(host);

    return is_domain_of(parent, namespace_name) ||
           is_domain_of(parent_domain(parent), namespace_name);
}
