/* The one place that calls libcurl. A handle and its transfers belong to one thread. */
#ifndef DFG_HTTP_HTTP_H
#define DFG_HTTP_HTTP_H

#include "defrag.h"
#include "http/tls.h"
#include "util/endpoint.h"

#include <curl/curl.h>

/* For CURLOPT_PREREQFUNCTION, which tells a request that was sent from one that was not. */
#define DFG_MIN_LIBCURL 0x075000

#if LIBCURL_VERSION_NUM < DFG_MIN_LIBCURL
#error "libdefrag needs libcurl 7.80 or later, built with OpenSSL and HTTP/2"
#endif

/* Initialises libcurl on first use. Fails with DEFRAG_EFAILED if it is not one that we can use. */
enum defrag_code dfg_libcurl_start(struct defrag_error *err);

/* The check itself. We handle libcurl's SSL_CTX, so both must use one major version of OpenSSL. */
enum defrag_code dfg_libcurl_check(const curl_version_info_data *loaded, unsigned openssl_major,
                                   struct defrag_error *err);

/* A server and how to trust it. It must stay in place until its handle is freed. */
struct dfg_server {
    struct dfg_endpoint endpoint;
    const struct dfg_tls *tls;
    const char *proxy; /* NULL follows HTTPS_PROXY and NO_PROXY, except for loopback, as Go does. */
    struct dfg_certificate presented; /* Set by each handshake, to explain its failure. */
};

enum dfg_http_version {
    DFG_HTTP_ANY,  /* HTTP/2 where TLS offers it. */
    DFG_HTTP_GRPC, /* HTTP/2, in cleartext too. */
};

/* Copied by dfg_http_start(), except for the server. */
struct dfg_http_request {
    struct dfg_server *server;
    const char *method;
    const char *path;           /* With its query, already escaped. */
    const char *const *headers; /* "Name: value", ended by NULL. May be NULL. */
    const void *body;
    size_t body_size;
    enum dfg_http_version version;
    bool own_connection; /* Open a new one and close it. libcurl then never sends twice. */
    int64_t dial_timeout_ms, timeout_ms;
    size_t max_reply; /* The most that may be held of the body at a time. */
};

enum dfg_http_fault {
    DFG_HTTP_OK, /* A whole reply came, of whatever status. */
    DFG_HTTP_UNREACHED,
    DFG_HTTP_TLS,
    DFG_HTTP_TIMEOUT,
    DFG_HTTP_BROKEN, /* Connected, then closed or spoke something else. */
    DFG_HTTP_TOO_BIG,
    DFG_HTTP_LOCAL, /* Out of memory, or a header with a line break. */
};

/* The handle fills these in. Callers only read them. */
struct dfg_transfer {
    bool done;
    bool sent; /* Some of the request may have reached the server. */
    enum dfg_http_fault fault;
    char cause[512];    /* The fault in words, without the address. */
    const char *remedy; /* Static text that names etcd's connection flags, or NULL. */
    long status;        /* Known once the headers have come. */
    char *body;         /* What has come so far, followed by a NUL. Never NULL. */
    size_t body_size;
};

/* Our connections to loopback carry this DSCP, from the pool for local use, so that the drain of
 * any runner on the machine leaves them alone. Unlike a firewall mark, it needs no privilege. */
#define DFG_OWN_DSCP 0x07
void dfg_mark_as_own(int socket);

struct dfg_http;
struct dfg_task;

/* Returns NULL when out of memory. Free every transfer before the handle. */
struct dfg_http *dfg_http_new(void);
void dfg_http_free(struct dfg_http *http);
/* Counts the handle's sockets and name lookups as the task's. task may be NULL. */
void dfg_http_count_for(struct dfg_http *http, struct dfg_task *task);

/* Returns NULL only when out of memory. */
struct dfg_transfer *dfg_http_start(struct dfg_http *http, const struct dfg_http_request *request);
/* Moves all transfers along. Returns when there was some activity, or after timeout_ms. */
void dfg_http_wait(struct dfg_http *http, int64_t timeout_ms);

/* A reply header or trailer by its exact name, in any case, or NULL. */
const char *dfg_transfer_header(const struct dfg_transfer *transfer, const char *name);
/* Drops the first bytes of the body, for a reply that is read while it streams. */
void dfg_transfer_consume(struct dfg_transfer *transfer, size_t size);
/* Also abandons a transfer that is not done. */
void dfg_transfer_free(struct dfg_transfer *transfer);

/* Percent-encodes text for a path segment or a query value. Release the result with free(). */
char *dfg_http_escape(const char *text);
/* Decodes in place. */
void dfg_http_unescape(char *text);

#endif
