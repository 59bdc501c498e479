/* From a request to libcurl's options. */
#include "http/job.h"

#include "http/proxy.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SET(job, option, value) (curl_easy_setopt((job)->easy, option, value) == CURLE_OK)

static bool add_line(struct curl_slist **list, const char *line)
{
    struct curl_slist *longer = strpbrk(line, "\r\n") ? NULL : curl_slist_append(*list, line);

    if (longer)
        *list = longer;
    return longer != NULL;
}

/* libcurl checks the name in the URL, so another name goes there and the host in CONNECT_TO. */
static bool set_address(struct dfg_job *job, const char *path)
{
    const struct dfg_endpoint *endpoint = &job->server->endpoint;
    const char *name = endpoint->tls && job->server->tls ? job->server->tls->server_name : NULL;
    const char *proxy = dfg_proxy_for(job->server);
    char route[DFG_URL_SIZE];
    char *url = NULL;

    job->proxied = *proxy != '\0';
    snprintf(route, sizeof(route), "::%s:%d", endpoint->host, endpoint->port);
    if (name && !endpoint->socket[0] && !add_line(&job->connect_to, route))
        return false;
    if (asprintf(&url, "http%s://%s:%d%s", endpoint->tls ? "s" : "", name ? name : endpoint->host,
                 endpoint->port, path) < 0)
        return false;

    bool ok = SET(job, CURLOPT_URL, url) && SET(job, CURLOPT_CONNECT_TO, job->connect_to) &&
              SET(job, CURLOPT_UNIX_SOCKET_PATH, endpoint->socket[0] ? endpoint->socket : NULL) &&
              SET(job, CURLOPT_PROXY, proxy) && SET(job, CURLOPT_NOPROXY, "") &&
              SET(job, CURLOPT_HTTPPROXYTUNNEL, 1L) &&
              SET(job, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    free(url);
    return ok;
}

static bool set_pem(struct dfg_job *job, CURLoption option, char *pem)
{
    struct curl_blob blob = { pem, pem ? strlen(pem) : 0, CURL_BLOB_COPY };

    return !pem || SET(job, option, &blob);
}

static CURLcode watch_handshake(CURL *easy, void *ssl_context, void *presented)
{
    (void)easy;
    dfg_tls_watch(ssl_context, presented);
    return CURLE_OK;
}

static bool set_tls(struct dfg_job *job)
{
    static const struct dfg_tls defaults;
    const struct dfg_tls *tls = job->server->tls ? job->server->tls : &defaults;

    if (!job->server->endpoint.tls)
        return true;
    /* A given CA replaces the system's, which libcurl would otherwise trust as well. */
    if ((tls->ca || tls->insecure) &&
        !(SET(job, CURLOPT_CAINFO, NULL) && SET(job, CURLOPT_CAPATH, NULL)))
        return false;
    return set_pem(job, CURLOPT_CAINFO_BLOB, tls->ca) &&
           set_pem(job, CURLOPT_SSLCERT_BLOB, tls->cert) &&
           set_pem(job, CURLOPT_SSLKEY_BLOB, tls->key) &&
           SET(job, CURLOPT_SSL_VERIFYPEER, tls->insecure ? 0L : 1L) &&
           SET(job, CURLOPT_SSL_VERIFYHOST, tls->insecure ? 0L : 2L) &&
           SET(job, CURLOPT_SSL_CTX_FUNCTION, watch_handshake) &&
           SET(job, CURLOPT_SSL_CTX_DATA, &job->server->presented);
}

static bool set_message(struct dfg_job *job, const struct dfg_http_request *request)
{
    for (const char *const *header = request->headers; header && *header; header++)
        if (!add_line(&job->request_headers, *header))
            return false;
    if (request->body && !(SET(job, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size) &&
                           SET(job, CURLOPT_COPYPOSTFIELDS, (const char *)request->body)))
        return false;
    return add_line(&job->request_headers, "Expect:") &&
           SET(job, CURLOPT_HTTPHEADER, job->request_headers) &&
           SET(job, CURLOPT_CUSTOMREQUEST, request->method) &&
           SET(job, CURLOPT_USERAGENT, "etcd-defrag/" DFG_VERSION);
}

static long as_timeout(int64_t ms)
{
    return ms > INT_MAX ? INT_MAX : (long)ms;
}

static bool set_connection(struct dfg_job *job, const struct dfg_http_request *request)
{
    bool tls = job->server->endpoint.tls;
    bool cleartext_h2 = request->version == DFG_HTTP_GRPC && !tls;
    /* libcurl 7.88 fails the second request on a cleartext HTTP/2 connection. */
    long alone = request->own_connection || cleartext_h2;
    long version = cleartext_h2 ? CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE : CURL_HTTP_VERSION_2TLS;

    return SET(job, CURLOPT_HTTP_VERSION, version) && SET(job, CURLOPT_FRESH_CONNECT, alone) &&
           SET(job, CURLOPT_FORBID_REUSE, alone) &&
           SET(job, CURLOPT_PIPEWAIT, (long)(tls && !alone)) && SET(job, CURLOPT_NOSIGNAL, 1L) &&
           SET(job, CURLOPT_TCP_KEEPALIVE, 1L) &&
           SET(job, CURLOPT_CONNECTTIMEOUT_MS, as_timeout(request->dial_timeout_ms)) &&
           SET(job, CURLOPT_TIMEOUT_MS, as_timeout(request->timeout_ms));
}

bool dfg_job_configure(struct dfg_job *job, const struct dfg_http_request *request)
{
    return set_address(job, request->path) && set_tls(job) && set_message(job, request) &&
           set_connection(job, request);
}
