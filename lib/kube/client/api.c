/* Gets, creates, patches and deletes single objects. */
#include "kube/client/api.h"

#include "kube/client/names.h"
#include "kube/client/request.h"

#include <stdlib.h>

#define OUR_ROOT "/apis/" DFG_API_VERSION
#define WRITER "fieldManager=" DFG_MANAGER
/* Above the 7 seconds after which an API server reports that its etcd is frozen. */
#define TIMEOUT_MS (10 * DFG_SECOND)
/* --dial-timeout is chosen for etcd. The API server may be far away. */
#define MIN_DIAL_TIMEOUT_MS (5 * DFG_SECOND)

const struct dfg_collection dfg_runs = { OUR_ROOT, DFG_GROUP, "etcddefrags", DFG_RUN_KIND };
const struct dfg_collection dfg_policies = { OUR_ROOT, DFG_GROUP, "etcddefragpolicies",
                                             DFG_POLICY_KIND };
const struct dfg_collection dfg_clusters = { OUR_ROOT, DFG_GROUP, "etcdclusters",
                                             DFG_CLUSTER_KIND };
const struct dfg_collection dfg_secrets = { "/api/v1", "", "secrets", "Secret" };
const struct dfg_collection dfg_leases = { "/apis/coordination.k8s.io/v1", "coordination.k8s.io",
                                           "leases", "Lease" };
const struct dfg_collection dfg_events = { "/apis/events.k8s.io/v1", "events.k8s.io", "events",
                                           "Event" };

void dfg_api_init(struct dfg_api *api, struct dfg_login *login, const struct dfg_caller *caller,
                  int64_t dial_timeout_ms)
{
    *api = (struct dfg_api){
        .login = login,
        .caller = caller,
        .dial_timeout_ms =
            dial_timeout_ms > MIN_DIAL_TIMEOUT_MS ? dial_timeout_ms : MIN_DIAL_TIMEOUT_MS,
        .timeout_ms = TIMEOUT_MS,
        .server = { .endpoint = login->config.endpoint,
                    .tls = &api->tls,
                    .proxy = login->config.proxy },
        .tls = login->config.tls,
    };
}

void dfg_api_release(struct dfg_api *api)
{
    dfg_http_free(api->http);
    dfg_credentials_release(&api->credentials);
    *api = (struct dfg_api){ 0 };
}

static enum dfg_answer send_tree(cJSON **reply, struct dfg_api *api, struct dfg_request request,
                                 cJSON *body, struct defrag_error *err)
{
    char *text = cJSON_PrintUnformatted(body);
    enum dfg_answer answer = DFG_API_TROUBLE;

    request.body = text;
    if (text)
        answer = dfg_request_send(reply, api, &request, err);
    else
        dfg_fail_memory(err);
    free(text);
    cJSON_Delete(body);
    return answer;
}

enum dfg_answer dfg_api_get(cJSON **object, struct dfg_api *api, const struct dfg_ref *ref,
                            struct defrag_error *err)
{
    struct dfg_request request = { .method = "GET", .verb = "get", .ref = *ref };

    return dfg_request_send(object, api, &request, err);
}

enum dfg_answer dfg_api_create(cJSON **object, struct dfg_api *api, const struct dfg_ref *ref,
                               cJSON *body, struct defrag_error *err)
{
    struct dfg_request request = {
        .method = "POST", .verb = "create", .ref = *ref, .query = WRITER
    };

    if (ref->name)
        dfg_put_string(body, "metadata.name", ref->name);
    return send_tree(object, api, request, body, err);
}

enum dfg_answer dfg_api_patch(cJSON **object, struct dfg_api *api, const struct dfg_ref *ref,
                              const char *version, cJSON *body, struct defrag_error *err)
{
    struct dfg_request request = {
        .method = "PATCH", .verb = "patch", .ref = *ref, .query = WRITER
    };

    request.status = dfg_get(body, "status") != NULL;
    if (version)
        dfg_put_string(body, "metadata.resourceVersion", version);
    return send_tree(object, api, request, body, err);
}

enum dfg_answer dfg_api_delete(struct dfg_api *api, const struct dfg_ref *ref,
                               struct defrag_error *err)
{
    struct dfg_request request = { .method = "DELETE", .verb = "delete", .ref = *ref };
    cJSON *body = cJSON_CreateObject();

    if (ref->uid)
        dfg_put_string(body, "preconditions.uid", ref->uid);

    enum dfg_answer answer = send_tree(NULL, api, request, body, err);
    return answer == DFG_API_ABSENT || answer == DFG_API_CONFLICT ? DFG_API_OK : answer;
}

enum dfg_answer dfg_api_unless_unserved(struct dfg_api *api, const struct dfg_collection *of,
                                        enum dfg_answer answer)
{
    const struct dfg_collection group = { of->root, of->group, "", "" };
    const cJSON *resource = NULL;
    struct defrag_error unused;
    cJSON *discovery = NULL;

    if (answer != DFG_API_REFUSED)
        return answer;

    enum dfg_answer found =
        dfg_api_get(&discovery, api, &(struct dfg_ref){ .of = &group }, &unused);
    const cJSON *resources = dfg_get(discovery, "resources");
    bool served = found != DFG_API_OK && found != DFG_API_UNSERVED;
    cJSON_ArrayForEach (resource, resources)
        served |= dfg_has_string(resource, "name", of->plural);
    cJSON_Delete(discovery);
    return served ? answer : DFG_API_UNSERVED;
}
