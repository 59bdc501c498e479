/* Calls the API server with credentials and retries: for single objects, and for lists. */
#include "kube/api.h"

#include "kube/names.h"
#include "util/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Sends one request to the API server, with credentials and retries, and explains its reply. */

#define MAX_RETRIES 10
#define MAX_HEADERS (3 + DFG_MAX_IMPERSONATION_HEADERS)

/* A tree of small values takes over 50 times the memory of its text. */
#define MAX_PARSED_BYTES (4 * DFG_MAX_API_REPLY)

static char *path_of(const struct dfg_api *api, const struct dfg_request *request)
{
    const struct dfg_ref *ref = &request->ref;
    bool named = ref->name && strcmp(request->method, "POST") != 0;
    char *space = dfg_http_escape(ref->namespace_name ? ref->namespace_name : "");
    char *name = dfg_http_escape(named ? ref->name : ""), *path = NULL;

    if (!space || !name ||
        asprintf(&path, "%s%s%s%s/%s%s%s%s%s%s", api->login->config.prefix, ref->of->root,
                 *space ? "/namespaces/" : "", space, ref->of->plural, named ? "/" : "", name,
                 request->status ? "/status" : "", request->query ? "?" : "",
                 request->query ? request->query : "") < 0)
        path = NULL;
    free(space);
    free(name);
    return path;
}

static struct dfg_transfer *start(struct dfg_api *api, const struct dfg_request *request,
                                  const char *path, int64_t timeout_ms)
{
    const cJSON *extra = dfg_get(api->login->config.impersonation, "headers"), *line = NULL;
    const char *headers[MAX_HEADERS + 1] = { "Accept: application/json" };
    char *authorization = NULL;
    size_t count = 1;

    if (api->credentials.authorization &&
        asprintf(&authorization, "Authorization: %s", api->credentials.authorization) < 0)
        return NULL;
    if (authorization)
        headers[count++] = authorization;
    if (request->body)
        headers[count++] = strcmp(request->method, "PATCH") == 0
                               ? "Content-Type: application/merge-patch+json"
                               : "Content-Type: application/json";
    cJSON_ArrayForEach (line, extra)
        headers[count++] = line->valuestring;

    struct dfg_http_request message = {
        .server = &api->server,
        .method = request->method,
        .path = path,
        .headers = headers,
        .body = request->body,
        .body_size = request->body ? strlen(request->body) : 0,
        .dial_timeout_ms = api->dial_timeout_ms,
        .timeout_ms = timeout_ms,
        .max_reply = DFG_MAX_API_REPLY,
    };
    if (!api->http)
        api->http = dfg_http_new();
    struct dfg_transfer *transfer = api->http ? dfg_http_start(api->http, &message) : NULL;
    dfg_free_secret(authorization);
    return transfer;
}

static enum dfg_answer await(struct dfg_api *api, const struct dfg_request *request,
                             struct dfg_transfer *transfer, struct defrag_error *err)
{
    char cause[1024];

    while (!transfer->done) {
        if (dfg_cancel_level_of(api->caller->cancel) == DFG_CANCEL_IMMEDIATE)
            return dfg_request_fail(request, DFG_API_REFUSED, "cancelled", err);
        dfg_http_wait(api->http, DFG_TICK_MS);
        if (request->stream && transfer->status == 200) {
            enum dfg_answer answer = request->stream(request->context, transfer, err);

            if (answer != DFG_API_OK)
                return answer;
        }
    }
    if (transfer->fault == DFG_HTTP_OK)
        return DFG_API_OK;
    dfg_format(cause, sizeof(cause), "the API server %s: %s", api->server.endpoint.url,
               transfer->cause);
    if (transfer->fault == DFG_HTTP_TOO_BIG)
        return dfg_request_fail(request, DFG_API_TOO_BIG, cause, err);
    bool untrusted = transfer->fault == DFG_HTTP_TLS && api->server.presented.seen &&
                     api->server.presented.verdict != 0;
    dfg_request_fail(request, DFG_API_TROUBLE, cause, err);
    if (untrusted)
        dfg_hint(err, "Check certificate-authority and tls-server-name in the kubeconfig.");
    return untrusted ? DFG_API_REFUSED : DFG_API_TROUBLE;
}

static enum dfg_answer read_reply(cJSON **reply, const struct dfg_request *request,
                                  const struct dfg_transfer *transfer, struct defrag_error *err)
{
    bool success = transfer->status / 100 == 2;

    if (success && !reply)
        return DFG_API_OK;

    cJSON *body = dfg_reply_parse(transfer->body, transfer->body_size);
    if (!success) {
        enum dfg_answer answer = dfg_reply_explain(request, transfer->status, body, err);

        cJSON_Delete(body);
        return answer;
    }
    if (!body && dfg_reply_is_too_big(transfer->body, transfer->body_size))
        return dfg_reply_refuse_size(request, DFG_API_TOO_BIG, err);
    if (!body)
        return dfg_request_fail(request, DFG_API_TROUBLE, "the reply is not a JSON object", err);
    cJSON_Delete(*reply);
    *reply = body;
    return DFG_API_OK;
}

/* What decides whether to try again. */
struct outcome {
    enum dfg_answer answer;
    long status;
    int64_t retry_after_ms; /* May be DFG_UNKNOWN. */
};

static struct outcome try_once(cJSON **reply, struct dfg_api *api,
                               const struct dfg_request *request, int64_t timeout_ms,
                               struct defrag_error *err)
{
    struct outcome outcome = { DFG_API_TROUBLE, 0, DFG_UNKNOWN };
    char *path = path_of(api, request);
    struct dfg_transfer *transfer = path ? start(api, request, path, timeout_ms) : NULL;

    if (!transfer) {
        free(path);
        dfg_fail_memory(err);
        return outcome;
    }
    outcome.answer = await(api, request, transfer, err);
    outcome.status = transfer->status;

    bool whole = outcome.answer == DFG_API_OK;
    const char *after = dfg_transfer_header(transfer, "Retry-After");
    long seconds = after ? strtol(after, NULL, 10) : -1;
    if (seconds >= 0 && seconds <= 3600)
        outcome.retry_after_ms = seconds * DFG_SECOND;
    if (whole)
        outcome.answer = read_reply(reply, request, transfer, err);
    dfg_emit(api->caller, DEFRAG_EVENT_DETAIL, NULL, "%s %s: %ld", request->method, path,
             outcome.status);
    dfg_transfer_free(transfer);
    free(path);
    /* HTTP/2 would go on using a connection that has silently died, or that has an old certificate.
     */
    if (!whole || outcome.status == 401) {
        dfg_http_free(api->http);
        api->http = NULL;
    }
    return outcome;
}

static bool log_in(struct dfg_api *api, struct defrag_error *err)
{
    dfg_credentials_release(&api->credentials);
    if (dfg_login_credentials(&api->credentials, api->login, api->caller->cancel, err)) {
        err->code = DEFRAG_EFAILED;
        return false;
    }
    api->tls.cert = api->credentials.cert;
    api->tls.key = api->credentials.key;
    return true;
}

enum dfg_answer dfg_request_send(cJSON **reply, struct dfg_api *api,
                                 const struct dfg_request *request, struct defrag_error *err)
{
    int64_t allowed = request->timeout_ms ? request->timeout_ms : api->timeout_ms;
    bool logged_in_again = false;

    for (int retries = 0;; retries++) {
        if (!log_in(api, err))
            return DFG_API_REFUSED;

        int64_t began = dfg_clock_ms(), deadline = began + allowed;
        if (api->give_up_at && api->give_up_at < deadline)
            deadline = api->give_up_at;
        if (deadline <= began)
            return dfg_request_fail(request, DFG_API_TROUBLE, "no time is left", err);

        struct outcome outcome = try_once(reply, api, request, deadline - began, err);
        if (outcome.status == 401 && !logged_in_again && dfg_login_refused(api->login)) {
            logged_in_again = true;
            continue;
        }
        if (outcome.answer != DFG_API_TROUBLE || outcome.retry_after_ms == DFG_UNKNOWN ||
            retries == MAX_RETRIES || dfg_clock_ms() + outcome.retry_after_ms >= deadline ||
            !dfg_pause(outcome.retry_after_ms, api->caller->cancel, DFG_CANCEL_IMMEDIATE))
            return outcome.answer;
        allowed = deadline - dfg_clock_ms();
    }
}

bool dfg_reply_is_too_big(const char *text, size_t size)
{
    return dfg_json_parsed_size(text, size) > MAX_PARSED_BYTES;
}

cJSON *dfg_reply_parse(const char *text, size_t size)
{
    /* Anybody who may edit an object can nest its managedFields without end. That must not make
     * the whole page unreadable, and nothing that we read lies so deep. */
    cJSON *reply = dfg_reply_is_too_big(text, size) ? NULL : dfg_json_parse_pruned(text, size);

    if (cJSON_IsObject(reply))
        return reply;
    cJSON_Delete(reply);
    return NULL;
}

enum dfg_answer dfg_request_fail(const struct dfg_request *request, enum dfg_answer answer,
                                 const char *cause, struct defrag_error *err)
{
    const struct dfg_ref *ref = &request->ref;

    dfg_fail(err, DEFRAG_EFAILED, "cannot %s %s%s%s%s in %s%s: %s", request->verb, ref->of->plural,
             request->status ? "/status" : "", ref->name ? " " : "", ref->name ? ref->name : "",
             ref->namespace_name ? "namespace " : "all namespaces",
             ref->namespace_name ? ref->namespace_name : "", cause);
    return answer;
}

enum dfg_answer dfg_reply_refuse_size(const struct dfg_request *request, enum dfg_answer answer,
                                      struct defrag_error *err)
{
    char cause[80];

    dfg_format(cause, sizeof(cause), "the reply is larger than %s once parsed",
               DFG_SIZE((int64_t)MAX_PARSED_BYTES));
    return dfg_request_fail(request, answer, cause, err);
}

static enum dfg_answer classify(long code, const cJSON *status)
{
    if (code == 404)
        return *dfg_get_string(status, "details.name") ? DFG_API_ABSENT : DFG_API_UNSERVED;
    if (code == 409)
        return DFG_API_CONFLICT;
    if (code == 410 || strstr(dfg_get_string(status, "message"), "Too large resource version"))
        return DFG_API_EXPIRED;
    if (code >= 500 && strstr(dfg_get_string(status, "message"), "database space exceeded"))
        return DFG_API_FULL;
    return code >= 500 || code == 429 || code == 408 ? DFG_API_TROUBLE : DFG_API_REFUSED;
}

enum dfg_answer dfg_reply_explain(const struct dfg_request *request, long code, const cJSON *status,
                                  struct defrag_error *err)
{
    const struct dfg_collection *of = request->ref.of;
    const char *message = dfg_get_string(status, "message");
    enum dfg_answer answer = classify(code, status);
    bool no_crd = answer == DFG_API_UNSERVED && strcmp(of->group, DFG_GROUP) == 0;
    char cause[768];

    if (no_crd)
        dfg_format(cause, sizeof(cause), "the CRD %s.%s is not installed", of->plural, of->group);
    else if (code == 401)
        dfg_format(cause, sizeof(cause), "the API server does not accept our credentials");
    else if (*message)
        dfg_format(cause, sizeof(cause), "%s", message);
    else
        dfg_format(cause, sizeof(cause), "the API server answered with HTTP status %ld", code);
    dfg_request_fail(request, answer, cause, err);

    if (no_crd)
        dfg_hint(err, "Install it: kubectl create -f examples/kubernetes/crds/%s.yaml", of->plural);
    else if (code == 401)
        dfg_hint(err, "Check the user of this context, or pick another with --context.");
    else if (code == 403 && strstr(message, "\" cannot "))
        dfg_hint(err,
                 "Grant the verb %s on %s%s in the API group \"%s\"; see "
                 "examples/kubernetes/rbac.yaml.",
                 request->verb, of->plural, request->status ? "/status" : "", of->group);
    else if (answer == DFG_API_FULL)
        dfg_hint(err, "The API server's own etcd is full. On a control-plane node, start with: "
                      "etcd-defrag status");
    return answer;
}

/* Gets, creates, patches and deletes single objects. */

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
