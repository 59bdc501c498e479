/* One request to the API server, and what its reply means. */
#ifndef DFG_KUBE_REQUEST_H
#define DFG_KUBE_REQUEST_H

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

#define DFG_MAX_API_REPLY ((size_t)16 << 20)

/* Parses a reply, without whatever is nested too deep. Returns NULL if it is not a JSON
 * object, or is too big. */
cJSON *dfg_reply_parse(const char *text, size_t size);
/* Whether parsing would take more memory than we allow for one reply or watch event. */
bool dfg_reply_is_too_big(const char *text, size_t size);
/* Fills err for such a reply, and returns the answer. */
enum dfg_answer dfg_reply_refuse_size(const struct dfg_request *request, enum dfg_answer answer,
                                      struct defrag_error *err);

/* Says what a failure means and how to fix it. status is the server's Status object, or NULL. */
enum dfg_answer dfg_reply_explain(const struct dfg_request *request, long code, const cJSON *status,
                                  struct defrag_error *err);
/* Fails with "cannot VERB OBJECT: cause". */
enum dfg_answer dfg_request_fail(const struct dfg_request *request, enum dfg_answer answer,
                                 const char *cause, struct defrag_error *err);

#endif
