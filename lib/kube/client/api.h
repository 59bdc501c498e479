/* Calls to the Kubernetes API server. A client is used by one thread at a time. */
#ifndef DFG_API_H
#define DFG_API_H

#include "http/http.h"
#include "kube/client/login.h"
#include "util/clock.h"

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

#endif
