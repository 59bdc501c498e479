/* A transfer as lib/http itself sees it. */
#ifndef DFG_JOB_H
#define DFG_JOB_H

#include "http/http.h"

#include <curl/curl.h>

struct dfg_job {
    struct dfg_transfer transfer; /* First, so that one pointer serves as both. */
    CURLM *multi;
    CURL *easy;
    struct dfg_server *server;
    struct curl_slist *request_headers, *connect_to, *reply_headers;
    size_t capacity, max_reply, header_bytes;
    int64_t started_ms;
    bool too_big, proxied;
    char error[CURL_ERROR_SIZE];
};

/* Sets the job's handle up for the request. False when out of memory or the request is unsafe. */
bool dfg_job_configure(struct dfg_job *job, const struct dfg_http_request *request);

/* Ends the transfer, and puts libcurl's result into an operator's words. */
void dfg_job_finish(struct dfg_job *job, CURLcode result);

#endif
