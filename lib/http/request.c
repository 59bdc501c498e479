/* Sets libcurl's options for a request: proxy, address, TLS, message and connection. */
#include "http/request.h"

#include "http/tls.h"
#include "util/system.h"
#include "util/text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool dfg_job_accepts(struct dfg_job *job, const char *option, CURLcode result)
{
    if (result != CURLE_OK)
        dfg_format(job->error, sizeof(job->error), "libcurl refuses %s: %s", option,
                   curl_easy_strerror(result));
    return result == CURLE_OK;
}

static bool add_line(struct curl_slist **list, const char *line)
{
    struct curl_slist *longer = strpbrk(line, "\r\n") ? NULL : curl_slist_append(*list, line);

    if (longer)
        *list = longer;
    return longer != NULL;
}

static bool set_proxy(struct dfg_job *job)
{
    const struct dfg_endpoint *endpoint = &job->server->endpoint;
    const char *setting = endpoint->socket[0] ? "" : dfg_proxy_for(job->server);

    job->proxied = *setting != '\0';
    if (!job->proxied) {
        dfg_format(job->dialled.host, sizeof(job->dialled.host), "%s",
                   endpoint->socket[0] ? "" : endpoint->host);
        job->dialled.port = endpoint->port;
        return DFG_SET(job, CURLOPT_PROXY, "");
    }

    char *url = dfg_proxy_url(&job->dialled, setting);
    if (!url)
        dfg_format(job->error, sizeof(job->error),
                   "the proxy is no http, https, socks4 or socks5 URL");

    bool ok = url && DFG_SET(job, CURLOPT_PROXY, url) && DFG_SET(job, CURLOPT_NOPROXY, "") &&
              DFG_SET(job, CURLOPT_HTTPPROXYTUNNEL, 1L) &&
              DFG_SET(job, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    dfg_free_secret(url);
    return ok;
}

/* libcurl verifies the certificate against the URL's host. So a TLS server name goes in the URL,
 * and the real host in CONNECT_TO. */
static bool set_address(struct dfg_job *job, const char *path)
{
    const struct dfg_endpoint *endpoint = &job->server->endpoint;
    const char *name = endpoint->tls && job->server->tls ? job->server->tls->server_name : NULL;
    char route[DFG_URL_SIZE];
    char *url = NULL;

    snprintf(route, sizeof(route), "::%s:%d", endpoint->host, endpoint->port);
    if (name && !endpoint->socket[0] && !add_line(&job->connect_to, route))
        return false;
    if (asprintf(&url, "http%s://%s:%d%s", endpoint->tls ? "s" : "", name ? name : endpoint->host,
                 endpoint->port, path) < 0)
        return false;

    bool ok = DFG_SET(job, CURLOPT_URL, url) && DFG_SET(job, CURLOPT_CONNECT_TO, job->connect_to) &&
              (!endpoint->socket[0] || DFG_SET(job, CURLOPT_UNIX_SOCKET_PATH, endpoint->socket));
    free(url);
    return ok;
}

#define PEM_BLOB(pem) (&(struct curl_blob){ pem, strlen(pem), CURL_BLOB_COPY })

/* As in Go, SSL_CERT_FILE replaces the system's CA file, and SSL_CERT_DIR its CA folders. */
static bool set_system_authorities(struct dfg_job *job)
{
    const char *folders = getenv("SSL_CERT_DIR");

    return DFG_SET(job, CURLOPT_CAINFO, dfg_ca_bundle()) &&
           (!folders || !*folders || DFG_SET(job, CURLOPT_CAPATH, folders));
}

/* A given CA replaces the system's, which libcurl would otherwise trust as well. */
static bool set_authorities(struct dfg_job *job, const struct dfg_tls *tls)
{
    if (!tls->ca && !tls->insecure)
        return set_system_authorities(job);
    return DFG_SET(job, CURLOPT_CAINFO, NULL) && DFG_SET(job, CURLOPT_CAPATH, NULL) &&
           (!tls->ca || DFG_SET(job, CURLOPT_CAINFO_BLOB, PEM_BLOB(tls->ca)));
}

/* Without a passphrase to offer, libcurl crashes on any PEM block that is encrypted. */
static bool set_identity(struct dfg_job *job, const struct dfg_tls *tls)
{
    return (!tls->cert || DFG_SET(job, CURLOPT_SSLCERT_BLOB, PEM_BLOB(tls->cert))) &&
           (!tls->key || DFG_SET(job, CURLOPT_SSLKEY_BLOB, PEM_BLOB(tls->key))) &&
           DFG_SET(job, CURLOPT_KEYPASSWD, "");
}

static CURLcode prepare_handshake(CURL *easy, void *ssl_context, void *context)
{
    struct dfg_job *job = context;

    (void)easy;
    dfg_handshake_watch(ssl_context, &job->server->presented);
    return CURLE_OK;
}

static bool set_tls(struct dfg_job *job)
{
    static const struct dfg_tls defaults;
    const struct dfg_tls *tls = job->server->tls ? job->server->tls : &defaults;

    if (!job->server->endpoint.tls)
        return true;
    return set_authorities(job, tls) && set_identity(job, tls) &&
           DFG_SET(job, CURLOPT_SSL_VERIFYPEER, tls->insecure ? 0L : 1L) &&
           DFG_SET(job, CURLOPT_SSL_VERIFYHOST, tls->insecure ? 0L : 2L) &&
           DFG_SET(job, CURLOPT_SSL_CTX_FUNCTION, prepare_handshake) &&
           DFG_SET(job, CURLOPT_SSL_CTX_DATA, job);
}

static bool set_message(struct dfg_job *job, const struct dfg_http_request *request)
{
    for (const char *const *header = request->headers; header && *header; header++)
        if (!add_line(&job->request_headers, *header))
            return false;
    if (request->body &&
        !(DFG_SET(job, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size) &&
          DFG_SET(job, CURLOPT_COPYPOSTFIELDS, (const char *)request->body)))
        return false;
    return add_line(&job->request_headers, "Expect:") &&
           DFG_SET(job, CURLOPT_HTTPHEADER, job->request_headers) &&
           DFG_SET(job, CURLOPT_CUSTOMREQUEST, request->method) &&
           DFG_SET(job, CURLOPT_USERAGENT, "etcd-defrag/" DFG_VERSION);
}

/* Never zero, which libcurl takes for no limit. */
static long time_left(const struct dfg_job *job, int64_t timeout_ms)
{
    int64_t left = timeout_ms - (dfg_clock_ms() - job->started_ms);

    return left > INT_MAX ? INT_MAX : left < 1 ? 1 : (long)left;
}

bool dfg_job_set_timeouts(struct dfg_job *job)
{
    return DFG_SET(job, CURLOPT_CONNECTTIMEOUT_MS, time_left(job, job->dial_timeout_ms)) &&
           DFG_SET(job, CURLOPT_TIMEOUT_MS, time_left(job, job->timeout_ms));
}

/* When one HTTP/2 stream fills its receive buffer, libcurl 7.88 pauses the connection, and the
 * other streams may lose their trailers or hang. So the buffer is as large as the reply may be, up
 * to libcurl's own cap. Only the part that is used takes memory. */
static bool set_shared_buffer(struct dfg_job *job)
{
    return job->max_reply <= CURL_MAX_WRITE_SIZE ||
           DFG_SET(job, CURLOPT_BUFFERSIZE,
                   (long)(job->max_reply < INT_MAX ? job->max_reply : INT_MAX));
}

/* Once it has spoken HTTP/2 to an address, libcurl 7.88 multiplexes over its pooled HTTP/1.1
 * connections there too, and gives one request the reply of another. */
static bool set_own_pool(struct dfg_job *job)
{
    job->own_pool = curl_share_init();
    return job->own_pool &&
           curl_share_setopt(job->own_pool, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT) ==
               CURLSHE_OK &&
           DFG_SET(job, CURLOPT_SHARE, job->own_pool);
}

static bool set_connection(struct dfg_job *job, const struct dfg_http_request *request)
{
    bool tls = job->server->endpoint.tls;
    bool cleartext_h2 = request->version == DFG_HTTP_GRPC && !tls;
    /* libcurl 7.88 fails the second request on a cleartext HTTP/2 connection. */
    long alone = request->own_connection || cleartext_h2;
    bool shared = tls && !alone;
    long version = cleartext_h2 ? CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE : CURL_HTTP_VERSION_2TLS;

    return DFG_SET(job, CURLOPT_HTTP_VERSION, version) && (!cleartext_h2 || set_own_pool(job)) &&
           DFG_SET(job, CURLOPT_FRESH_CONNECT, alone) &&
           DFG_SET(job, CURLOPT_FORBID_REUSE, alone) &&
           DFG_SET(job, CURLOPT_PIPEWAIT, (long)shared) && (!shared || set_shared_buffer(job)) &&
           DFG_SET(job, CURLOPT_NOSIGNAL, 1L) && DFG_SET(job, CURLOPT_TCP_KEEPALIVE, 1L) &&
           dfg_job_set_timeouts(job);
}

bool dfg_job_configure(struct dfg_job *job, const struct dfg_http_request *request)
{
    return set_proxy(job) && set_address(job, request->path) && set_tls(job) &&
           set_message(job, request) && set_connection(job, request);
}
