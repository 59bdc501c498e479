/* A transfer as lib/http itself sees it. */
#ifndef DFG_JOB_H
#define DFG_JOB_H

#include "http/http.h"
#include "http/libcurl.h"
#include "http/proxy.h"

struct dfg_job {
    struct dfg_transfer transfer; /* First, so that one pointer serves as both. */
    CURLM *multi;
    CURL *easy;
    struct dfg_server *server;
    struct dfg_resolver *resolver;
    struct curl_slist *request_headers, *connect_to, *addresses, *reply_headers;
    size_t capacity, max_reply, header_bytes;
    int64_t started_ms, dial_timeout_ms, timeout_ms;
    bool too_big, proxied;
    char error[CURL_ERROR_SIZE];

    struct dfg_address dialled; /* The server, or its proxy. */
    bool needs_lookup;
    struct dfg_lookup *lookup;
    struct dfg_job *next_waiting;
};

/* Sets an option of libcurl's. If that fails, returns false and names it in job->error. */
#define DFG_SET(job, option, value)                                                                \
    dfg_job_accepts(job, #option, curl_easy_setopt((job)->easy, option, value))
bool dfg_job_accepts(struct dfg_job *job, const char *option, CURLcode result);

/* Sets the job's handle up for the request. False when out of memory or the request is unsafe. */
bool dfg_job_configure(struct dfg_job *job, const struct dfg_http_request *request);
/* Gives libcurl what is left of the job's two timeouts. */
bool dfg_job_set_timeouts(struct dfg_job *job);

/* Ends a transfer whose host name was not resolved. why is NULL if the lookup timed out. */
void dfg_job_fail_lookup(struct dfg_job *job, const char *why);
/* Ends the transfer, and puts libcurl's result into an operator's words. */
void dfg_job_finish(struct dfg_job *job, CURLcode result);

#endif
