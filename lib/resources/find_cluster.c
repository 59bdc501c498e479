/* Finds clusters in Kubernetes, by Cozystack's EtcdCluster or a labelled Secret, and connects to
 * them. */
#include "resources/find_cluster.h"

#include "core/reason.h"
#include "etcd/connection.h"
#include "kube/api.h"
#include "kube/list.h"
#include "kube/names.h"
#include "report/suggest.h"
#include "resources/rollout.h"
#include "resources/schema.h"
#include "util/json.h"
#include "util/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct dfg_reference_reader {
    struct dfg_api *api;
    const char *namespace_name; /* No reference leads out of it. */
    const char *secret_name;    /* The cluster's Secret, which each object must name as a user. */

    /* The last object is kept, so that a certificate and its key are of one version even while they
     * are being rotated. Both start as NULL, and the caller deletes the object. */
    const struct dfg_collection *kind;
    cJSON *object;
};

/* Reads one key of a Secret or a ConfigMap, if that object allows it. */

/* The cluster Secrets that may refer to an object. Stored objects have it, so it stays. */
#define USED_BY "etcd-defrag/used-by"
#define SEPARATORS ", \t\r\n"

static const struct dfg_collection config_maps = { "/api/v1", "", "configmaps", "ConfigMap" };

struct reference {
    const struct dfg_collection *kind;
    const char *name, *key;
};

static bool parse(struct reference *out, char *text)
{
    char *name = strchr(text, '/');
    char *key = name ? strchr(name + 1, '/') : NULL;

    if (!key)
        return false;
    *name++ = *key++ = '\0';
    *out = (struct reference){ NULL, name, key };
    if (strcmp(text, "secret") == 0)
        out->kind = &dfg_secrets;
    else if (strcmp(text, "configmap") == 0)
        out->kind = &config_maps;
    return out->kind && dfg_is_object_name(name) && *key && !strchr(key, '/');
}

static enum dfg_answer fetch(struct dfg_reference_reader *reader, const struct reference *reference,
                             struct defrag_error *err)
{
    struct dfg_ref ref = { reference->kind, reader->namespace_name, reference->name, NULL };

    if (reader->kind == ref.of && dfg_has_string(reader->object, "metadata.name", ref.name))
        return DFG_API_OK;

    enum dfg_answer answer = dfg_api_get(&reader->object, reader->api, &ref, err);
    if (answer == DFG_API_OK)
        reader->kind = ref.of;
    return answer;
}

static bool names_user(const char *list, const char *name)
{
    for (size_t length; (length = strcspn(list += strspn(list, SEPARATORS), SEPARATORS)) > 0;
         list += length)
        if (length == strlen(name) && memcmp(list, name, length) == 0)
            return true;
    return false;
}

/* Without this, whoever may create a Secret could use any other one, or have it sent to them. */
static bool has_opted_in(const struct dfg_reference_reader *reader,
                         const struct reference *reference, struct defrag_error *err)
{
    const cJSON *users = dfg_get_key(reader->object, "metadata.annotations", USED_BY);
    char annotation[sizeof(USED_BY "=") + sizeof(struct dfg_name)];

    if (names_user(dfg_as_string(users), reader->secret_name))
        return true;
    dfg_fail(err, DEFRAG_EFAILED, "%s %s does not list %s in its annotation " USED_BY,
             reference->kind->kind, reference->name, reader->secret_name);
    dfg_format(annotation, sizeof(annotation), USED_BY "=%s", reader->secret_name);
    if (users)
        dfg_hint(err, "Its owner can add that name there, after a comma.");
    else
        dfg_hint_command(err, "Its owner can allow that with:", "kubectl", "-n",
                         reader->namespace_name, "annotate", reference->kind->plural,
                         reference->name, annotation);
    return false;
}

/* Adds to the hint of a refused read how the chart grants it. */
static void hint_at_grant(struct defrag_error *err, const char *namespace_name, const char *secret)
{
    dfg_hint(err, "With the Helm chart, add %s/%s to rbac.secrets.", namespace_name, secret);
}

static enum dfg_reason take_value(char **out, const cJSON *object,
                                  const struct reference *reference, struct defrag_error *err)
{
    const char *data = dfg_as_string(dfg_get_key(object, "data", reference->key));
    bool plain = reference->kind == &config_maps && *data;

    if (!*data)
        data = dfg_as_string(dfg_get_key(object, "binaryData", reference->key));
    if (!*data) {
        dfg_fail(err, DEFRAG_EFAILED, "%s %s has no %s", reference->kind->kind, reference->name,
                 reference->key);
        return DFG_INVALID_INPUT;
    }
    *out = plain ? strdup(data) : dfg_base64_decode(NULL, data);
    if (*out)
        return DFG_NO_REASON;
    dfg_fail(err, DEFRAG_EFAILED, "cannot decode %s of %s %s", reference->key,
             reference->kind->kind, reference->name);
    return DFG_INVALID_INPUT;
}

/* Returns DFG_NO_REASON, or why it failed. Changes the text of the reference.
 * Release *out with dfg_free_secret(). */
static enum dfg_reason reference_read(char **out, struct dfg_reference_reader *reader,
                                      char *reference, struct defrag_error *err)
{
    struct reference parsed;

    /* The text is not quoted, since it may be a credential that was put under the wrong key. */
    if (!parse(&parsed, dfg_trim(reference))) {
        dfg_fail(err, DEFRAG_EFAILED,
                 "it must be secret/NAME/KEY or configmap/NAME/KEY, of the same namespace");
        return DFG_INVALID_INPUT;
    }

    /* An object, or its owner's consent, may still be on its way. That is no invalid input. */
    enum dfg_answer answer = fetch(reader, &parsed, err);
    if (answer == DFG_API_REFUSED && parsed.kind == &dfg_secrets)
        hint_at_grant(err, reader->namespace_name, parsed.name);
    if (answer != DFG_API_OK)
        return answer == DFG_API_REFUSED ? DFG_ACCESS_DENIED : DFG_UNREACHABLE_CLUSTER;
    if (!has_opted_in(reader, &parsed, err))
        return DFG_ACCESS_DENIED;
    return take_value(out, reader->object, &parsed, err);
}

/* Builds a connection from Cozystack's EtcdCluster, or from a labelled Secret. */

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
        hint_at_grant(search->err, search->namespace_name, name);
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
        reason = reference_read(out, reader, reference, &cause);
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

/* Lists the clusters that Kubernetes knows: EtcdClusters, and Secrets with our label. */

static bool make_room(struct dfg_cluster_names *names)
{
    if (names->count < names->capacity)
        return true;

    size_t capacity = names->capacity * 2 + 64;
    struct dfg_cluster_name *larger = reallocarray(names->items, capacity, sizeof(*larger));
    if (!larger)
        return false;
    names->items = larger;
    names->capacity = capacity;
    return true;
}

static bool add_name(void *context, const cJSON *object, bool deleted)
{
    struct dfg_cluster_names *names = context;

    (void)deleted;
    if (names->count == DFG_MAX_CLUSTERS || !make_room(names))
        return false;

    struct dfg_cluster_name *added = &names->items[names->count++];
    added->namespace_name = strdup(dfg_get_string(object, "metadata.namespace"));
    added->name = strdup(dfg_get_string(object, "metadata.name"));
    return added->namespace_name && added->name;
}

static void release_name(struct dfg_cluster_name *name)
{
    free(name->namespace_name);
    free(name->name);
}

static int compare_names(const void *left, const void *right)
{
    const struct dfg_cluster_name *one = left, *other = right;
    int by_namespace = strcmp(one->namespace_name, other->namespace_name);

    return by_namespace ? by_namespace : strcmp(one->name, other->name);
}

/* An EtcdCluster and a Secret may share a name, and a list that starts again repeats some. */
static void remove_repeats(struct dfg_cluster_names *names)
{
    size_t kept = 1;

    if (names->count == 0)
        return;
    qsort(names->items, names->count, sizeof(*names->items), compare_names);
    for (size_t i = 1; i < names->count; i++) {
        if (compare_names(&names->items[kept - 1], &names->items[i]) == 0)
            release_name(&names->items[i]);
        else
            names->items[kept++] = names->items[i];
    }
    names->count = kept;
}

static bool list(struct dfg_cluster_names *out, struct dfg_api *api, struct dfg_ref ref,
                 const char *selector, struct defrag_error *err)
{
    struct dfg_listing listing = { ref, selector, add_name, out, "" };
    enum dfg_answer answer = dfg_api_list(api, &listing, err);

    if (answer != DFG_API_OK && out->count == DFG_MAX_CLUSTERS) {
        dfg_fail(err, DEFRAG_EFAILED, "there are over %d clusters", DFG_MAX_CLUSTERS);
        dfg_hint(err, "Pick fewer with -n or -l.");
        return false;
    }
    return answer == DFG_API_OK ||
           (ref.of == &dfg_clusters &&
            dfg_api_unless_unserved(api, ref.of, answer) == DFG_API_UNSERVED);
}

enum defrag_code dfg_list_clusters(struct dfg_cluster_names *out, struct dfg_api *api,
                                   const char *namespace_name, const char *selector,
                                   struct defrag_error *err)
{
    struct dfg_ref clusters = { .of = &dfg_clusters, .namespace_name = namespace_name };
    struct dfg_ref secrets = { .of = &dfg_secrets, .namespace_name = namespace_name };
    char *labelled = NULL;

    if (asprintf(&labelled, "%s=true%s%s", DFG_CLUSTER_LABEL, selector ? "," : "",
                 selector ? selector : "") < 0)
        return dfg_fail_memory(err);

    bool listed = list(out, api, clusters, selector, err) && list(out, api, secrets, labelled, err);
    free(labelled);
    if (!listed)
        return err->code;
    remove_repeats(out);
    return DEFRAG_OK;
}

void dfg_cluster_names_release(struct dfg_cluster_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        release_name(&names->items[i]);
    free(names->items);
    *names = (struct dfg_cluster_names){ 0 };
}
