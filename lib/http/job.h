/* The state of one transfer, private to lib/http. */
#ifndef DFG_JOB_H
#define DFG_JOB_H

#include "http/http.h"
#include "http/libcurl.h"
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

#endif
