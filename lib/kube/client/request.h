/* One request to the API server: what api.c, api_list.c and api_reply.c share. */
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

/* Parses a reply, without whatever is nested too deep. Returns NULL if it is no JSON object. */
cJSON *dfg_reply_parse(const char *text, size_t size);
/* Says what a failure means and how to mend it. status is the server's Status object, or NULL. */
enum dfg_answer dfg_reply_explain(const struct dfg_request *request, long code, const cJSON *status,
                                  struct defrag_error *err);
/* Fails with "cannot VERB OBJECT: cause". */
enum dfg_answer dfg_request_fail(const struct dfg_request *request, enum dfg_answer answer,
                                 const char *cause, struct defrag_error *err);

#endif
