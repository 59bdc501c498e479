/* Builds a connection from Cozystack's EtcdCluster, or from a labelled Secret. */
#include "kube/resources/find_cluster.h"

#include "etcd/service_host.h"
#include "kube/resources/reference.h"
#include "kube/resources/resource.h"
#include "kube/resources/rollout.h"
#include "report/suggest.h"
#include "util/base64.h"
#include "util/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_QUOTA (2 * DFG_GIB)

struct search {
    struct dfg_target *target;
    struct dfg_api *api;
    const char *namespace_name, *name;
    cJSON *secret; /* The one that was fetched last. */
    struct defrag_error *err;
};

static bool fail_with(struct search *search, enum dfg_reason reason)
{
    search->target->reason = reason;
    search->err->code = DEFRAG_EFAILED;
    return false;
}

static bool fail_on_answer(struct search *search, enum dfg_answer answer)
{
    return fail_with(search,
                     answer == DFG_API_REFUSED ? DFG_ACCESS_DENIED : DFG_UNREACHABLE_CLUSTER);
}

static enum dfg_answer fetch_secret(struct search *search, const char *name)
{
    struct dfg_ref ref = { &dfg_secrets, search->namespace_name, name, NULL };

    if (!dfg_is_object_name(name)) {
        dfg_fail(search->err, DEFRAG_EFAILED, "no Secret can be called \"%s\"", name);
        return DFG_API_ABSENT;
    }

    enum dfg_answer answer = dfg_api_get(&search->secret, search->api, &ref, search->err);
    if (answer == DFG_API_REFUSED)
        dfg_hint_at_grant(search->err, search->namespace_name, name);
    return answer;
}

static bool refuse_secret(struct search *search, const char *problem, const char *key)
{
    char copy[sizeof(search->err->message)];

    snprintf(copy, sizeof(copy), "%s", problem);
    dfg_fail(search->err, DEFRAG_EFAILED, "Secret %s/%s: %s%s", search->namespace_name,
             dfg_get_string(search->secret, "metadata.name"), copy, key);
    return fail_with(search, DFG_INVALID_INPUT);
}

/* Leaves *out NULL if the key is missing or empty. */
static bool read_optional_key(char **out, struct search *search, const char *key)
{
    const char *encoded = dfg_as_string(dfg_get_key(search->secret, "data", key));

    return !*encoded || (*out = dfg_base64_decode(NULL, encoded)) ||
           refuse_secret(search, "cannot decode ", key);
}

static bool read_key(char **out, struct search *search, const char *key)
{
    return read_optional_key(out, search, key) &&
           (*out || refuse_secret(search, "it has no ", key));
}

/* A Secret made from a file or with echo ends in a line break that is no part of the value. */
static void drop_line_break(char *text)
{
    size_t length = text ? strlen(text) : 0;

    if (length > 0 && text[length - 1] == '\n')
        text[length > 1 && text[length - 2] == '\r' ? length - 2 : length - 1] = '\0';
}

static bool finish_connection(struct search *search, const char *endpoints)
{
    static const struct dfg_tls_origins origins = { "ca.crt", "tls.crt", "tls.key" };
    struct dfg_connection *connection = &search->target->connection;

    drop_line_break(connection->user);
    drop_line_break(connection->password);
    connection->network_only = true;
    if (dfg_tls_parse(&connection->tls, &origins, search->err) ||
        dfg_endpoint_parse_list(connection->endpoints, &connection->count, endpoints,
                                connection->tls.ca || connection->tls.cert, search->err))
        return refuse_secret(search, search->err->message, "");
    for (size_t i = 0; i < connection->count; i++)
        if (connection->endpoints[i].socket[0])
            return refuse_secret(search, "endpoints must be http or https, not a socket", "");
    return true;
}

static bool not_found(struct search *search, bool unlabelled)
{
    dfg_fail(search->err, DEFRAG_EFAILED,
             "namespace %s has no EtcdCluster \"%s\", and no such Secret labelled %s=true",
             search->namespace_name, search->name, DFG_CLUSTER_LABEL);
    if (unlabelled)
        dfg_hint_command(search->err, "If its Secret is meant for us:", "kubectl", "-n",
                         search->namespace_name, "label", "secret", search->name,
                         (DFG_CLUSTER_LABEL "=true"));
    else
        dfg_hint(search->err, "Create that Secret with the key endpoints. On a command line, "
                              "connection flags can stand in for it.");
    return fail_with(search, DFG_CLUSTER_NOT_FOUND);
}

/* Reads the key's value, or what the key with ".from" points at. */
static bool read_credential(char **out, struct search *search, struct dfg_reference_reader *reader,
                            const char *key)
{
    char from[32], *reference = NULL;
    struct defrag_error cause = { 0 };

    snprintf(from, sizeof(from), "%s.from", key);
    if (!read_optional_key(out, search, key) || !read_optional_key(&reference, search, from))
        return false;
    if (!reference)
        return true;

    enum dfg_reason reason = DFG_INVALID_INPUT;
    if (*out)
        dfg_fail(&cause, DEFRAG_EFAILED, "it cannot be combined with %s", key);
    else
        reason = dfg_reference_read(out, reader, reference, &cause);
    dfg_free_secret(reference);
    if (reason == DFG_NO_REASON)
        return true;
    *search->err = cause;
    dfg_format(search->err->message, sizeof(search->err->message), "Secret %s/%s: %s: %s",
               search->namespace_name, search->name, from, cause.message);
    return fail_with(search, reason);
}

/* The password's owner agreed to this Secret, but not to every server that it may come to list. */
static bool confine_password(struct search *search)
{
    struct dfg_connection *connection = &search->target->connection;

    if (!*dfg_as_string(dfg_get_key(search->secret, "data", "password.from")))
        return true;
    connection->password_namespace = search->namespace_name;
    for (size_t i = 0; i < connection->count; i++) {
        if (dfg_is_service_host(connection->endpoints[i].host, search->namespace_name))
            continue;
        refuse_secret(search, "password.from goes only to Services of this namespace, not to ",
                      connection->endpoints[i].host);
        dfg_hint(search->err, "Write each endpoint as SERVICE.%s.svc or POD.SERVICE.%s.svc.",
                 search->namespace_name, search->namespace_name);
        return false;
    }
    return true;
}

static bool read_statefulset(struct search *search)
{
    struct dfg_target *target = search->target;
    char *text = NULL;
    bool ok = read_optional_key(&text, search, "statefulset");
    const char *name = text ? dfg_trim(text) : NULL;

    if (name && dfg_is_object_name(name))
        snprintf(target->statefulset, sizeof(target->statefulset), "%s", name);
    else if (name)
        ok = refuse_secret(search, "statefulset must be a name in the same namespace", "");
    free(text);
    return ok;
}

/* A StatefulSet that is missing or forbidden holds runs back later, unless they are rescues. */
static bool read_liveness_probe(struct search *search)
{
    struct dfg_target *target = search->target;
    struct defrag_error cause = { 0 };

    if (!*target->statefulset)
        return true;

    enum dfg_answer answer =
        dfg_rollout_fatal_pause(&target->connection.fatal_pause_ms, search->api,
                                search->namespace_name, target->statefulset, &cause);
    if (answer == DFG_API_OK || answer == DFG_API_ABSENT || answer == DFG_API_REFUSED)
        return true;
    *search->err = cause;
    return fail_on_answer(search, answer);
}

static bool use_secret(struct search *search)
{
    struct dfg_connection *connection = &search->target->connection;
    enum dfg_answer answer = fetch_secret(search, search->name);
    const cJSON *label = dfg_get_key(search->secret, "metadata.labels", DFG_CLUSTER_LABEL);
    struct dfg_reference_reader reader = { search->api, search->namespace_name, search->name, NULL,
                                           NULL };
    char *endpoints = NULL;

    if (answer != DFG_API_OK && answer != DFG_API_ABSENT)
        return fail_on_answer(search, answer);
    if (strcmp(dfg_as_string(label), "true") != 0)
        return not_found(search, answer == DFG_API_OK);

    bool ok = read_key(&endpoints, search, "endpoints") && read_statefulset(search) &&
              read_credential(&connection->tls.ca, search, &reader, "ca.crt") &&
              read_credential(&connection->tls.cert, search, &reader, "tls.crt") &&
              read_credential(&connection->tls.key, search, &reader, "tls.key") &&
              read_optional_key(&connection->user, search, "username") &&
              read_credential(&connection->password, search, &reader, "password");
    if (ok && !connection->user != !connection->password)
        ok = refuse_secret(search, "it has no ", connection->user ? "password" : "username");
    ok = ok && finish_connection(search, endpoints) && confine_password(search) &&
         read_liveness_probe(search);
    cJSON_Delete(reader.object);
    dfg_free_secret(endpoints);
    return ok;
}

/* Fetches the Secret that the EtcdCluster names at the path, or else the one with the suffix. */
static bool fetch_referenced_secret(struct search *search, const char *path, const char *suffix)
{
    const char *given = dfg_get_string(search->target->cluster, path);
    char name[320];

    snprintf(name, sizeof(name), "%s%s", *given ? given : search->name, *given ? "" : suffix);

    /* cert-manager may not have made it yet, so a missing Secret is worth another try. */
    enum dfg_answer answer = fetch_secret(search, name);
    return answer == DFG_API_OK || fail_on_answer(search, answer);
}

static bool use_cluster(struct search *search)
{
    struct dfg_connection *connection = &search->target->connection;
    const cJSON *cluster = search->target->cluster, *tls = dfg_get(cluster, "spec.tls.client");
    char endpoint[400];

    if (tls &&
        !(fetch_referenced_secret(search, "spec.tls.client.serverSecretRef.name", "-server-tls") &&
          read_key(&connection->tls.ca, search, "ca.crt")))
        return false;
    if ((dfg_get(tls, "operatorClientSecretRef") ||
         dfg_get(tls, "certManager.operatorClientIssuerRef")) &&
        !(fetch_referenced_secret(search, "spec.tls.client.operatorClientSecretRef.name",
                                  "-operator-client-tls") &&
          read_key(&connection->tls.cert, search, "tls.crt") &&
          read_key(&connection->tls.key, search, "tls.key")))
        return false;
    if (cJSON_IsTrue(dfg_get(cluster, "status.authEnabled"))) {
        if (!fetch_referenced_secret(search, "spec.auth.rootCredentialsSecretRef.name", "") ||
            !read_key(&connection->password, search, "password"))
            return false;
        if (!(connection->user = strdup("root"))) {
            dfg_fail_memory(search->err);
            return fail_with(search, DFG_UNREACHABLE_CLUSTER);
        }
    }
    snprintf(endpoint, sizeof(endpoint), "%s-client.%s.svc:2379", search->name,
             search->namespace_name);
    return finish_connection(search, endpoint);
}

static bool find(struct search *search, int64_t *quota, bool serve_cozystack)
{
    struct dfg_ref ref = { &dfg_clusters, search->namespace_name, search->name, NULL };
    cJSON **cluster = &search->target->cluster;

    if (!dfg_is_object_name(search->name))
        return not_found(search, false);

    enum dfg_answer answer = dfg_api_get(cluster, search->api, &ref, search->err);
    answer = dfg_api_unless_unserved(search->api, &dfg_clusters, answer);
    if (answer == DFG_API_ABSENT || answer == DFG_API_UNSERVED)
        return use_secret(search);
    if (answer != DFG_API_OK)
        return fail_on_answer(search, answer);
    if (!serve_cozystack) {
        dfg_fail(search->err, DEFRAG_EFAILED, "%s is an EtcdCluster", search->name);
        return false;
    }

    int64_t observed = dfg_get_integer(*cluster, "status.observed.options.quotaBackendBytes");
    if (*quota == DFG_UNKNOWN)
        *quota = observed > 0 ? observed : DEFAULT_QUOTA;
    return use_cluster(search);
}

enum defrag_code dfg_target_find(struct dfg_target *out, int64_t *quota, struct dfg_api *api,
                                 const struct dfg_kube_settings *kube, bool serve_cozystack,
                                 struct defrag_error *err)
{
    struct search search = { out, api, kube->namespace_name, kube->cluster_name, NULL, err };

    memset(out, 0, sizeof(*out));

    bool found = find(&search, quota, serve_cozystack);
    cJSON_Delete(search.secret);
    return found ? DEFRAG_OK : err->code;
}

void dfg_target_release(struct dfg_target *target)
{
    dfg_connection_release(&target->connection);
    cJSON_Delete(target->cluster);
    target->cluster = NULL;
}

void dfg_target_adopt(cJSON *run, const struct dfg_target *target)
{
    if (target->cluster)
        dfg_resource_add_owner(run, DFG_CLUSTER_KIND,
                               dfg_get_string(target->cluster, "metadata.name"),
                               dfg_get_string(target->cluster, "metadata.uid"));
}
