/* Endpoints as users and members write them, parsed into one canonical form. */
#ifndef DFG_UTIL_ENDPOINT_H
#define DFG_UTIL_ENDPOINT_H

#include "defrag.h"

#define DFG_URL_SIZE 320
#define DFG_MAX_ENDPOINTS 64

struct dfg_endpoint {
    char url[DFG_URL_SIZE]; /* "https://host:2379" or "unix:///path". Equal for equal addresses. */
    char host[256];         /* With brackets for IPv6. */
    int port;
    char socket[108]; /* The path of a Unix socket, or empty. */
    bool tls;
};

/* Without a scheme, tls decides. Without a port it is 2379. A path is dropped. */
enum defrag_code dfg_endpoint_parse(struct dfg_endpoint *out, const char *text, bool tls,
                                    struct defrag_error *err);

/* Parses a list separated by commas or white space, and drops repeats. */
enum defrag_code dfg_endpoint_parse_list(struct dfg_endpoint out[DFG_MAX_ENDPOINTS], size_t *count,
                                         const char *text, bool tls, struct defrag_error *err);

bool dfg_endpoint_is_loopback(const struct dfg_endpoint *endpoint);

/* The length of the host, with any brackets, in "host", "host:port", "[::1]:port" or "::1". */
size_t dfg_host_length(const char *address);
/* Reads the ":port" that follows a host. Returns 0 unless it is a number from 1 to 65535. */
int dfg_port_after_host(const char *rest);

#endif
