/* Turns libcurl's result into a fault, its cause in words, and a remedy. */
#include "http/fault.h"

#include "util/system.h"
#include "util/text.h"

#include <string.h>

#define SET_FAULT(job, kind, ...)                                                                  \
    ((job)->transfer.fault = (kind),                                                               \
     dfg_format((job)->transfer.cause, sizeof((job)->transfer.cause), __VA_ARGS__))

static bool mentions(const struct dfg_job *job, const char *words)
{
    return strcasestr(job->error, words) != NULL;
}

static void explain_connect(struct dfg_job *job, const char *detail)
{
    long cause = 0;

    curl_easy_getinfo(job->easy, CURLINFO_OS_ERRNO, &cause);
    SET_FAULT(job, DFG_HTTP_UNREACHED, "cannot connect: %s", cause ? strerror((int)cause) : detail);
}

static void explain_certificate(struct dfg_job *job)
{
    const struct dfg_server *server = job->server;
    const char *name = server->tls ? server->tls->server_name : NULL;

    job->transfer.fault = DFG_HTTP_TLS;
    job->transfer.remedy =
        dfg_handshake_explain(job->transfer.cause, sizeof(job->transfer.cause), &server->presented,
                              name ? name : server->endpoint.host);
}

static void explain_refusal(struct dfg_job *job)
{
    if (job->server->tls && job->server->tls->cert) {
        SET_FAULT(job, DFG_HTTP_TLS, "it refused our client certificate (%s)",
                  strstr(job->error, "alert"));
        job->transfer.remedy = "Give --cert and --key for a client certificate from its CA.";
    } else {
        SET_FAULT(job, DFG_HTTP_TLS, "it wants a client certificate");
        job->transfer.remedy = "Give one with --cert and --key.";
    }
}

/* Most faults of TLS share one code, and differ only in OpenSSL's words. */
static void explain_broken(struct dfg_job *job, CURLcode result, const char *detail)
{
    bool handshake = result == CURLE_SSL_CONNECT_ERROR;

    if (strstr(job->error, "alert") &&
        (mentions(job, "certificate") || mentions(job, "unknown ca"))) {
        explain_refusal(job);
    } else if (handshake && (mentions(job, "wrong version") || mentions(job, "length too long"))) {
        SET_FAULT(job, DFG_HTTP_TLS, "it does not speak TLS");
        job->transfer.remedy = "Use http:// for this endpoint.";
    } else if (handshake) {
        SET_FAULT(job, DFG_HTTP_TLS, "the TLS handshake failed (%s)", detail);
        job->transfer.remedy = "If this port does not speak TLS, use http:// for it.";
    } else {
        SET_FAULT(job, DFG_HTTP_BROKEN, "the connection broke (%s)", detail);
    }
}

static void explain(struct dfg_job *job, CURLcode result)
{
    const char *detail = job->error[0] ? job->error : curl_easy_strerror(result);
    int64_t waited = dfg_clock_ms() - job->started_ms;

    if (job->too_big) {
        SET_FAULT(job, DFG_HTTP_TOO_BIG, "its reply is larger than %s",
                  DFG_SIZE((int64_t)job->max_reply));
    } else if (result == CURLE_OUT_OF_MEMORY || result == CURLE_BAD_FUNCTION_ARGUMENT) {
        SET_FAULT(job, DFG_HTTP_LOCAL, "the request could not be made (%s)", detail);
    } else if (result == CURLE_COULDNT_RESOLVE_HOST) {
        SET_FAULT(job, DFG_HTTP_UNREACHED, "DNS cannot resolve %s", job->server->endpoint.host);
    } else if (result == CURLE_COULDNT_RESOLVE_PROXY ||
               (job->proxied && !job->transfer.sent && mentions(job, "proxy"))) {
        /* libcurl's words may quote the proxy's URL, password and all. */
        SET_FAULT(job, DFG_HTTP_UNREACHED, "the proxy failed (%s)", curl_easy_strerror(result));
    } else if (result == CURLE_COULDNT_CONNECT) {
        explain_connect(job, detail);
    } else if (result == CURLE_OPERATION_TIMEDOUT && !job->transfer.sent) {
        SET_FAULT(job, DFG_HTTP_UNREACHED, "cannot connect within %s", DFG_TIME(waited));
    } else if (result == CURLE_OPERATION_TIMEDOUT) {
        SET_FAULT(job, DFG_HTTP_TIMEOUT, "no answer within %s", DFG_TIME(waited));
    } else if (result == CURLE_PEER_FAILED_VERIFICATION && job->server->presented.seen) {
        explain_certificate(job);
    } else if (result == CURLE_SSL_CERTPROBLEM) {
        SET_FAULT(job, DFG_HTTP_TLS, "OpenSSL will not use our client certificate (%s)", detail);
        job->transfer.remedy =
            "Get a certificate whose key and signature the system's TLS policy allows.";
    } else if (result == CURLE_SSL_CACERT_BADFILE) {
        SET_FAULT(job, DFG_HTTP_TLS,
                  "its certificate is from an unknown CA, as none could be loaded (%s)", detail);
        job->transfer.remedy = "Give the CA that signed the server's certificate with --cacert.";
    } else {
        explain_broken(job, result, detail);
    }
}

void dfg_job_fail_lookup(struct dfg_job *job, const char *why)
{
    const char *whose = job->proxied ? "the proxy " : "";

    if (why) {
        SET_FAULT(job, DFG_HTTP_UNREACHED, "DNS cannot resolve %s%s (%s)", whose, job->dialled.host,
                  why);
    } else {
        SET_FAULT(job, DFG_HTTP_UNREACHED, "DNS gave no answer for %s%s within %s", whose,
                  job->dialled.host, DFG_TIME(dfg_clock_ms() - job->started_ms));
        job->transfer.remedy =
            "Check the name servers in /etc/resolv.conf, or connect by IP address.";
    }
    dfg_job_finish(job, CURLE_OK);
}

void dfg_job_finish(struct dfg_job *job, CURLcode result)
{
    job->transfer.done = true;
    if (result != CURLE_OK)
        explain(job, result);
    if (job->proxied && !job->transfer.sent && !job->transfer.remedy)
        job->transfer.remedy = "A proxy is set: check HTTPS_PROXY, or name this host in NO_PROXY.";
}
