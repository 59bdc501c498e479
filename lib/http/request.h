/* One transfer, and the options that libcurl gets for it. */
#ifndef DFG_HTTP_REQUEST_H
#define DFG_HTTP_REQUEST_H

#include "http/http.h"
#include "http/proxy.h"

struct dfg_job {
    struct dfg_transfer transfer; /* First, so that one pointer serves as both. */
    CURLM *multi;
    CURL *easy;
    CURLSH *own_pool; /* Of connections, or NULL for the multi handle's. */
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

#endif
