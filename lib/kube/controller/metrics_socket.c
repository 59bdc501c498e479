/* Opening the socket that --metrics-listen names. */
#include "kube/controller/metrics_socket.h"

#include "util/endpoint.h"
#include "util/error.h"
#include "util/text.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

/* Returns the port, or NULL if the address is malformed. */
static const char *split_address(char host[NI_MAXHOST], const char *address)
{
    size_t length = dfg_host_length(address);
    int bracket = *address == '[' && length >= 2 && address[length - 1] == ']';

    if (length >= NI_MAXHOST || !dfg_port_after_host(address + length))
        return NULL;
    dfg_format(host, NI_MAXHOST, "%.*s", (int)length - 2 * bracket, address + bracket);
    return address + length + 1;
}

/* Returns -1 and leaves the cause in errno. */
static int listen_at(const struct addrinfo *place)
{
    const int yes = 1, no = 0;
    int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
    if (place->ai_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof(no));
    if (bind(fd, place->ai_addr, place->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

/* Returns why not, or NULL. */
static const char *listen_on_host(int *out, const char *host, const char *port)
{
    const struct addrinfo hints = { .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
    struct addrinfo *places;

    int rc = getaddrinfo(host, port, &hints, &places);
    if (rc != 0)
        return gai_strerror(rc);
    for (const struct addrinfo *place = places; place && *out < 0; place = place->ai_next)
        *out = listen_at(place);
    const char *problem = *out < 0 ? strerror(errno) : NULL;
    freeaddrinfo(places);
    return problem;
}

enum defrag_code dfg_metrics_socket(int *out, const char *address, struct defrag_error *err)
{
    char host[NI_MAXHOST];
    const char *port = split_address(host, address);

    *out = -1;
    if (!port)
        return dfg_fail(err, DEFRAG_EINVAL,
                        "--metrics-listen %s: expected :8080, 127.0.0.1:8080 or [::1]:8080",
                        address);
    const char *problem = listen_on_host(out, *host ? host : "::", port);
    if (problem && !*host) /* The kernel has no IPv6. */
        problem = listen_on_host(out, "0.0.0.0", port);
    if (problem)
        return dfg_fail(err, DEFRAG_EINVAL, "--metrics-listen %s: %s", address, problem);
    return DEFRAG_OK;
}
