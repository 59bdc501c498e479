/* Parses the API server's replies, and turns its failures into errors with advice. */
#include "kube/client/reply.h"

#include "kube/client/names.h"

#include <string.h>

/* A tree of small values takes over 50 times the memory of its text. */
#define MAX_PARSED_BYTES (4 * DFG_MAX_API_REPLY)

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
