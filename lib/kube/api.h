/* Calls to the Kubernetes API server. A client is used by one thread at a time. */
#ifndef DFG_KUBE_API_H
#define DFG_KUBE_API_H

#include "http/http.h"
#include "kube/login.h"
#include "util/system.h"

struct dfg_collection {
    const char *root, *group, *plural, *kind;
};

extern const struct dfg_collection dfg_runs, dfg_policies, dfg_clusters;
extern const struct dfg_collection dfg_secrets, dfg_leases, dfg_events;

/* One object. Without a name, all in the namespace. Without a namespace, all in the cluster. */
struct dfg_ref {
    const struct dfg_collection *of;
    const char *namespace_name, *name;
    const char *uid; /* Needed for Events and owner references. Deleting checks it. */
};

/* Every answer but DFG_API_OK comes with an error. */
enum dfg_answer {
    DFG_API_OK,
    DFG_API_ABSENT,   /* There is no such object. */
    DFG_API_UNSERVED, /* There is no such kind. */
    DFG_API_CONFLICT, /* It has changed, or it exists already. */
    DFG_API_EXPIRED,  /* The list or watch has to start again. */
    DFG_API_TOO_BIG,
    DFG_API_FULL,    /* The API server's own etcd is under NOSPACE. */
    DFG_API_TROUBLE, /* Worth another try. A write may have been carried out. */
    DFG_API_REFUSED, /* Another try would be no use. */
};

struct dfg_api {
    struct dfg_login *login;
    const struct dfg_caller *caller;
    int64_t dial_timeout_ms;
    int64_t timeout_ms; /* For one request. */
    int64_t give_up_at; /* On dfg_clock_ms(), for all calls; or 0. */

    struct dfg_http *http;
    struct dfg_server server;
    struct dfg_tls tls; /* Borrows from the login and the credentials. */
    struct dfg_credentials credentials;
};

/* Borrows the login and the caller. Only an immediate cancel interrupts a call, because a graceful
 * one must still be able to store its report. */
void dfg_api_init(struct dfg_api *api, struct dfg_login *login, const struct dfg_caller *caller,
                  int64_t dial_timeout_ms);
/* Accepts a zeroed client. */
void dfg_api_release(struct dfg_api *api);

/* These take over the body. object may be NULL; on success *object is freed and replaced. */
enum dfg_answer dfg_api_get(cJSON **object, struct dfg_api *api, const struct dfg_ref *ref,
                            struct defrag_error *err);
enum dfg_answer dfg_api_create(cJSON **object, struct dfg_api *api, const struct dfg_ref *ref,
                               cJSON *body, struct defrag_error *err);
/* A merge patch. One that has "status" goes to that subresource. With a version, it is applied
 * only if the object is still at that resourceVersion. */
enum dfg_answer dfg_api_patch(cJSON **object, struct dfg_api *api, const struct dfg_ref *ref,
                              const char *version, cJSON *body, struct defrag_error *err);
/* An object that is already gone, or has been replaced, is no failure. */
enum dfg_answer dfg_api_delete(struct dfg_api *api, const struct dfg_ref *ref,
                               struct defrag_error *err);
/* The server checks RBAC first, so it may refuse a request for a kind that does not exist. After a
 * refusal this asks its discovery API, and returns DFG_API_UNSERVED if the kind is missing. */
enum dfg_answer dfg_api_unless_unserved(struct dfg_api *api, const struct dfg_collection *of,
                                        enum dfg_answer answer);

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
