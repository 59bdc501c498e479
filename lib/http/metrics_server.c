/* Listens on the address of --metrics-listen, and answers for /metrics and /healthz. */
#include "http/metrics_server.h"

#include "util/endpoint.h"
#include "util/system.h"
#include "util/text.h"
#include "util/units.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HEARTBEAT_LIMIT_MS (60 * DFG_SECOND)
#define MAX_CONNECTIONS (DFG_METRICS_SERVER_FILES - 4U)
#define IDLE_SECONDS 10U

struct dfg_metrics_server {
    char *(*page)(void *context);
    void *context;
    _Atomic int64_t heartbeat;
    struct MHD_Daemon *daemon;
};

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

static enum defrag_code open_socket(int *out, const char *address, struct defrag_error *err)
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

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned status, const char *text)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);

    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            "text/plain; version=0.0.4; charset=utf-8");
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

static enum MHD_Result reply_with_page(struct MHD_Connection *connection,
                                       const struct dfg_metrics_server *server)
{
    char *text = server->page(server->context);
    enum MHD_Result queued = text ? reply(connection, MHD_HTTP_OK, text) : MHD_NO;

    free(text);
    return queued;
}

static enum MHD_Result serve(void *context, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *upload,
                             size_t *upload_size, // NOLINT(readability-non-const-parameter)
                             void **request)
{
    struct dfg_metrics_server *server = context;

    (void)version, (void)upload, (void)upload_size, (void)request;
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "use GET\n");
    if (strcmp(path, "/metrics") == 0)
        return reply_with_page(connection, server);
    if (strcmp(path, "/healthz") != 0)
        return reply(connection, MHD_HTTP_NOT_FOUND, "see /metrics and /healthz\n");
    if (dfg_clock_ms() - server->heartbeat > HEARTBEAT_LIMIT_MS)
        return reply(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "the main loop is stuck\n");
    return reply(connection, MHD_HTTP_OK, "ok\n");
}

enum defrag_code dfg_metrics_server_start(struct dfg_metrics_server **out, const char *address,
                                          char *(*page)(void *context), void *context,
                                          struct defrag_error *err)
{
    struct dfg_metrics_server *server = malloc(sizeof(*server));
    int fd = -1;

    *out = NULL;
    if (!server)
        return dfg_fail_memory(err);
    *server = (struct dfg_metrics_server){ page, context, dfg_clock_ms(), NULL };
    if (open_socket(&fd, address, err) != DEFRAG_OK) {
        free(server);
        return err->code;
    }
    server->daemon =
        MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, serve, server,
                         MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
                         MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    if (!server->daemon) {
        free(server);
        return dfg_fail(err, DEFRAG_EFAILED, "--metrics-listen %s: cannot start the server",
                        address);
    }
    *out = server;
    return DEFRAG_OK;
}

void dfg_metrics_server_heartbeat(struct dfg_metrics_server *server)
{
    if (server)
        server->heartbeat = dfg_clock_ms();
}

void dfg_metrics_server_stop(struct dfg_metrics_server *server)
{
    if (server)
        MHD_stop_daemon(server->daemon);
    free(server);
}
