/* One request to the API server. Code outside this folder uses api.h. */
#ifndef DFG_REQUEST_H
#define DFG_REQUEST_H

#include "kube/client/api.h"

struct dfg_request {
    const char *method;
    const char *verb; /* As RBAC calls it. */
    struct dfg_ref ref;
    bool status; /* The subresource. */
    const char *query, *body;
    int64_t timeout_ms; /* 0 for the client's. */
    /* Consumes a successful reply while it arrives, and ends the request unless it returns OK. */
    enum dfg_answer (*stream)(void *context, struct dfg_transfer *transfer,
                              struct defrag_error *err);
    void *context;
};

/* Honours Retry-After, and logs in again once after a 401. reply is as in dfg_api_get(). */
enum dfg_answer dfg_request_send(cJSON **reply, struct dfg_api *api,
                                 const struct dfg_request *request, struct defrag_error *err);

#endif
