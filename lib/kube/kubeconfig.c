/* Finds the kubeconfig's cluster and user, or else the pod's service account, and reads them. */
#include "kube/kubeconfig.h"

#include "http/http.h"
#include "kube/names.h"
#include "util/file.h"
#include "util/text.h"
#include "util/yaml.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Each is compared with the others, or copied for each value, so more would take quadratic time. */
#define MAX_PLUGIN_VARIABLES 256
#define MAX_EXTRA_KEY_BYTES 1024

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount/"

enum defrag_code dfg_bearer(char **out, const char *token, const char *origin,
                            struct defrag_error *err)
{
    size_t length = 0;

    *out = NULL;
    token += strspn(token, " \t\r\n");
    while (isgraph((unsigned char)token[length]))
        length++;
    if (length == 0 || token[length + strspn(token + length, " \t\r\n")])
        return dfg_fail(err, DEFRAG_EINVAL, "%s is not one word of ASCII, as a token is", origin);
    if (asprintf(out, "Bearer %.*s", (int)length, token) >= 0)
        return DEFRAG_OK;
    *out = NULL;
    return dfg_fail_memory(err);
}

/* What an error calls a field: "file:line: name". */
struct origin {
    char text[320];
};

static struct origin origin_of(const struct dfg_kube_entry *entry, const char *field)
{
    int line = dfg_yaml_line(dfg_get(entry->fields, field));
    struct origin origin;

    dfg_format(origin.text, sizeof(origin.text), "%s", entry->file);
    if (line)
        dfg_append(origin.text, sizeof(origin.text), ":%d", line);
    dfg_append(origin.text, sizeof(origin.text), ": %s", field);
    return origin;
}

static void resolve(char out[PATH_MAX], const struct dfg_kube_entry *entry, const char *path)
{
    const char *slash = *path == '/' ? NULL : strrchr(entry->file, '/');

    snprintf(out, PATH_MAX, "%.*s%s", slash ? (int)(slash - entry->file + 1) : 0, entry->file,
             path);
}

/* Leaves *out NULL if the text is empty. */
static enum defrag_code keep(char **out, const char *text, struct defrag_error *err)
{
    return !*text || (*out = strdup(text)) ? DEFRAG_OK : dfg_fail_memory(err);
}

/* FIELD names a file. FIELD-data holds the content itself in base64, and takes precedence. */
static enum defrag_code read_pem(char **out, struct origin *origin,
                                 const struct dfg_kube_entry *entry, const char *field,
                                 struct defrag_error *err)
{
    char data_field[64], path[PATH_MAX];

    snprintf(data_field, sizeof(data_field), "%s-data", field);
    if (*dfg_get_string(entry->fields, data_field)) {
        *origin = origin_of(entry, data_field);
        *out = dfg_base64_decode(NULL, dfg_get_string(entry->fields, data_field));
        return *out ? DEFRAG_OK : dfg_fail(err, DEFRAG_EINVAL, "%s is not base64", origin->text);
    }
    if (!*dfg_get_string(entry->fields, field))
        return DEFRAG_OK;
    *origin = origin_of(entry, field);
    resolve(path, entry, dfg_get_string(entry->fields, field));
    if (strstr(path, "-----BEGIN") || strstr(path, "LS0tLS1CRUdJT"))
        return dfg_fail(err, DEFRAG_EINVAL, "%s takes a path; the content goes in %s, in base64",
                        origin->text, data_field);
    return dfg_read_file(out, NULL, path, DFG_MAX_CREDENTIAL, origin->text, err);
}

static enum defrag_code read_tls(struct dfg_tls *tls, const struct dfg_kube_entry *cluster,
                                 const struct dfg_kube_entry *user, struct defrag_error *err)
{
    struct origin ca = { "" }, cert = { "" }, key = { "" };
    struct dfg_tls_origins origins = { ca.text, cert.text, key.text };

    tls->insecure = cJSON_IsTrue(dfg_get(cluster->fields, "insecure-skip-tls-verify"));
    if (read_pem(&tls->ca, &ca, cluster, "certificate-authority", err) ||
        read_pem(&tls->cert, &cert, user, "client-certificate", err) ||
        read_pem(&tls->key, &key, user, "client-key", err) ||
        keep(&tls->server_name, dfg_get_string(cluster->fields, "tls-server-name"), err))
        return err->code;
    if (tls->ca && tls->insecure)
        return dfg_fail(err, DEFRAG_EINVAL, "%s cannot be combined with insecure-skip-tls-verify",
                        ca.text);
    return dfg_tls_check(tls, &origins, err);
}

/* authority is length bytes of "host" or "host:port". */
static bool has_port(const char *authority, size_t length)
{
    char text[DFG_URL_SIZE];

    dfg_format(text, sizeof(text), "%.*s", (int)length, authority);
    return text[dfg_host_length(text)] == ':';
}

static enum defrag_code read_server(struct dfg_kubeconfig *out,
                                    const struct dfg_kube_entry *cluster, struct defrag_error *err)
{
    const char *server = dfg_get_string(cluster->fields, "server");
    const char *host = strstr(server, "://") ? strstr(server, "://") + 3 : server;
    const char *path = host + strcspn(host, "/");
    bool tls = out->tls.ca || out->tls.cert || out->tls.insecure;
    size_t length = strlen(path);

    while (length > 0 && path[length - 1] == '/')
        length--;
    if (dfg_endpoint_parse(&out->endpoint, server, tls, err) != DEFRAG_OK ||
        out->endpoint.socket[0] || length >= sizeof(out->prefix) || strpbrk(path, " \t\r\n?#"))
        return dfg_fail(err, DEFRAG_EINVAL, "%s is not a URL such as https://host:6443",
                        origin_of(cluster, "server").text);
    snprintf(out->prefix, sizeof(out->prefix), "%.*s", (int)length, path);

    /* The default port is that of the scheme, not etcd's. */
    if (!has_port(host, (size_t)(path - host)))
        out->endpoint.port = out->endpoint.tls ? 443 : 80;
    snprintf(out->endpoint.url, sizeof(out->endpoint.url), "http%s://%s:%d",
             out->endpoint.tls ? "s" : "", out->endpoint.host, out->endpoint.port);
    return keep(&out->proxy, dfg_get_string(cluster->fields, "proxy-url"), err);
}

static enum defrag_code read_password(char **out, const cJSON *user, struct defrag_error *err)
{
    char *pair = NULL;
    int length = asprintf(&pair, "%s:%s", dfg_get_string(user, "username"),
                          dfg_get_string(user, "password"));

    if (length < 0)
        return dfg_fail_memory(err);

    char *encoded = dfg_base64_encode(pair, (size_t)length);
    if (!encoded || asprintf(out, "Basic %s", encoded) < 0)
        *out = NULL;
    dfg_free_secret(encoded);
    dfg_free_secret(pair);
    return *out ? DEFRAG_OK : dfg_fail_memory(err);
}

static void describe_cluster(cJSON *plugin, const cJSON *cluster, const char *ca)
{
    static const char *const copied[] = { "server", "tls-server-name", "insecure-skip-tls-verify",
                                          "proxy-url" };
    const cJSON *extensions = dfg_get(cluster, "extensions"), *extension = NULL;
    cJSON *info = cJSON_CreateObject();
    char *encoded = ca ? dfg_base64_encode(ca, strlen(ca)) : NULL;

    for (size_t i = 0; i < DFG_COUNT(copied); i++)
        dfg_put_copy(info, copied[i], dfg_get(cluster, copied[i]));
    if (ca)
        dfg_put_string(info, "certificate-authority-data", encoded);
    cJSON_ArrayForEach (extension, extensions)
        if (dfg_has_string(extension, "name", "client.authentication.k8s.io/exec"))
            dfg_put_copy(info, "config", dfg_get(extension, "extension"));
    dfg_put(plugin, "info.spec.cluster", info);
    free(encoded);
}

static enum defrag_code read_plugin(struct dfg_kubeconfig *out,
                                    const struct dfg_kube_entry *cluster,
                                    const struct dfg_kube_entry *user, struct defrag_error *err)
{
    const cJSON *exec = dfg_get(user->fields, "exec");
    const char *command = dfg_get_string(exec, "command");
    char path[PATH_MAX];

    if (!*command || !*dfg_get_string(exec, "apiVersion"))
        return dfg_fail(err, DEFRAG_EINVAL, "%s needs command and apiVersion",
                        origin_of(user, "exec").text);
    if (dfg_has_string(exec, "interactiveMode", "Always"))
        return dfg_fail(err, DEFRAG_EINVAL, "%s is Always, but a plugin gets no input from us",
                        origin_of(user, "exec.interactiveMode").text);
    if (cJSON_GetArraySize(dfg_get(exec, "env")) > MAX_PLUGIN_VARIABLES)
        return dfg_fail(err, DEFRAG_EINVAL, "%s has more than %d variables",
                        origin_of(user, "exec.env").text, MAX_PLUGIN_VARIABLES);
    resolve(path, user, command);
    out->plugin = cJSON_Duplicate(exec, true);
    dfg_put_string(out->plugin, "command", strchr(command, '/') ? path : command);
    dfg_put_string(out->plugin, "info.apiVersion", dfg_get_string(exec, "apiVersion"));
    dfg_put_string(out->plugin, "info.kind", "ExecCredential");
    dfg_put(out->plugin, "info.spec.interactive", cJSON_CreateFalse());
    if (cJSON_IsTrue(dfg_get(exec, "provideClusterInfo")))
        describe_cluster(out->plugin, cluster->fields, out->tls.ca);
    return cJSON_IsObject(out->plugin) ? DEFRAG_OK : dfg_fail_memory(err);
}

static void add_header(cJSON *impersonation, const char *name, const char *key, const cJSON *value)
{
    char *escaped = dfg_http_escape(key), *line = NULL;

    if (!escaped ||
        asprintf(&line, "Impersonate-%s%s: %s", name, escaped, dfg_as_string(value)) < 0)
        line = NULL;
    if (*dfg_as_string(value))
        dfg_push(impersonation, "headers", cJSON_CreateString(line));
    free(line);
    free(escaped);
}

static enum defrag_code check_impersonation(const struct dfg_kube_entry *user,
                                            struct defrag_error *err)
{
    const cJSON *extras = dfg_get(user->fields, "as-user-extra"), *extra = NULL;
    int most = DFG_MAX_IMPERSONATION_HEADERS - 2; /* The others are the name and the UID. */
    int count = cJSON_GetArraySize(dfg_get(user->fields, "as-groups"));

    cJSON_ArrayForEach (extra, extras) {
        if (extra->string && strlen(extra->string) > MAX_EXTRA_KEY_BYTES)
            return dfg_fail(err, DEFRAG_EINVAL, "%s has a key of over %d bytes",
                            origin_of(user, "as-user-extra").text, MAX_EXTRA_KEY_BYTES);
        count += cJSON_GetArraySize(extra);
    }
    if (count > most)
        return dfg_fail(err, DEFRAG_EINVAL, "%s and as-user-extra have more than %d values",
                        origin_of(user, "as-groups").text, most);
    return DEFRAG_OK;
}

static cJSON *read_impersonation(const cJSON *user)
{
    const cJSON *groups = dfg_get(user, "as-groups"), *extras = dfg_get(user, "as-user-extra");
    const cJSON *extra = NULL, *value = NULL;
    cJSON *impersonation = cJSON_CreateObject();

    add_header(impersonation, "User", "", dfg_get(user, "as"));
    add_header(impersonation, "Uid", "", dfg_get(user, "as-uid"));
    cJSON_ArrayForEach (value, groups)
        add_header(impersonation, "Group", "", value);
    cJSON_ArrayForEach (extra, extras)
        cJSON_ArrayForEach (value, extra)
            add_header(impersonation, "Extra-", extra->string ? extra->string : "", value);
    return impersonation;
}

static enum defrag_code read_user(struct dfg_kubeconfig *out, const struct dfg_kube_entry *cluster,
                                  const struct dfg_kube_entry *user, struct defrag_error *err)
{
    const char *token = dfg_get_string(user->fields, "token");
    char path[PATH_MAX];

    if (*dfg_get_string(user->fields, "tokenFile")) {
        resolve(path, user, dfg_get_string(user->fields, "tokenFile"));
        if (!*token || access(path, R_OK) == 0)
            return keep(&out->token_file, path, err);
    }
    if (*token)
        return dfg_bearer(&out->authorization, token, origin_of(user, "token").text, err);
    if (*dfg_get_string(user->fields, "username"))
        return read_password(&out->authorization, user->fields, err);
    if (dfg_get(user->fields, "exec") && !out->tls.cert)
        return read_plugin(out, cluster, user, err);
    if (!dfg_get(user->fields, "auth-provider"))
        return DEFRAG_OK;
    dfg_fail(err, DEFRAG_EINVAL, "%s is not supported", origin_of(user, "auth-provider").text);
    return dfg_hint(err, "Use the exec plugin that replaces it, or a token.");
}

enum defrag_code dfg_kubeconfig_apply(struct dfg_kubeconfig *out,
                                      const struct dfg_kube_entry *cluster,
                                      const struct dfg_kube_entry *user, struct defrag_error *err)
{
    if (read_tls(&out->tls, cluster, user, err) || read_server(out, cluster, err) ||
        check_impersonation(user, err))
        return err->code;
    out->impersonation = read_impersonation(user->fields);
    if (!cJSON_IsObject(out->impersonation))
        return dfg_fail_memory(err);
    /* Like kubectl, we send no credentials in the clear. */
    return out->endpoint.tls ? read_user(out, cluster, user, err) : DEFRAG_OK;
}

void dfg_kubeconfig_release(struct dfg_kubeconfig *config)
{
    dfg_tls_release(&config->tls);
    dfg_free_secret(config->proxy);
    dfg_free_secret(config->authorization);
    free(config->token_file);
    cJSON_Delete(config->plugin);
    cJSON_Delete(config->impersonation);
    *config = (struct dfg_kubeconfig){ 0 };
}

/* Adds the file's document to files, under its path. */
static enum defrag_code add_file(cJSON *files, const char *path, struct defrag_error *err)
{
    char *text = NULL;
    size_t size = 0;
    cJSON *documents = NULL;
    enum defrag_code rc = dfg_read_file(&text, &size, path, DFG_YAML_MAX_BYTES, "kubeconfig", err);

    if (rc == DEFRAG_OK)
        rc = dfg_yaml_read(&documents, text, size, path, err);

    cJSON *document = cJSON_DetachItemFromArray(documents, 0);
    if (document && !cJSON_IsObject(document) && !cJSON_IsNull(document))
        rc = dfg_fail(err, DEFRAG_EINVAL, "%s is not a kubeconfig", path);
    if (document && !cJSON_AddItemToObject(files, path, document)) {
        cJSON_Delete(document);
        rc = dfg_fail_memory(err);
    }
    cJSON_Delete(documents);
    dfg_free_secret(text);
    return rc;
}

static enum defrag_code add_if_there(cJSON *files, const char *path, struct defrag_error *err)
{
    if (access(path, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR))
        return DEFRAG_OK;
    return add_file(files, path, err);
}

static enum defrag_code add_files(cJSON *files, const struct dfg_kube_settings *settings,
                                  struct defrag_error *err)
{
    const char *list = getenv("KUBECONFIG"), *home = getenv("HOME");
    char path[PATH_MAX];

    if (settings->kubeconfig)
        return add_file(files, settings->kubeconfig, err);
    if (!list || !*list) {
        snprintf(path, sizeof(path), "%s/.kube/config", home ? home : "");
        return home ? add_if_there(files, path, err) : DEFRAG_OK;
    }
    while (*list) {
        size_t length = strcspn(list, ":");

        snprintf(path, sizeof(path), "%.*s", (int)length, list);
        if (add_if_there(files, path, err) != DEFRAG_OK)
            return err->code;
        list += length + (list[length] == ':');
    }
    return DEFRAG_OK;
}

/* Of several files, the first that has the name wins. kind is "context", "cluster" or "user". */
static enum defrag_code find_entry(struct dfg_kube_entry *out, const cJSON *files, const char *kind,
                                   const char *name, struct defrag_error *err)
{
    const cJSON *file = NULL, *entry = NULL;
    char plural[16], known[512] = "";

    snprintf(plural, sizeof(plural), "%ss", kind);
    cJSON_ArrayForEach (file, files) {
        const cJSON *entries = dfg_get(file, plural);

        cJSON_ArrayForEach (entry, entries) {
            if (dfg_has_string(entry, "name", name)) {
                *out = (struct dfg_kube_entry){ dfg_get(entry, kind), file->string };
                return DEFRAG_OK;
            }
            dfg_append(known, sizeof(known), "%s%s", *known ? ", " : "",
                       dfg_get_string(entry, "name"));
        }
    }
    dfg_fail(err, DEFRAG_EINVAL, "the kubeconfig has no %s \"%s\"", kind, name);
    return *known ? dfg_hint(err, "Its %s are %s.", plural, known) : err->code;
}

static enum defrag_code set_namespace(struct dfg_kubeconfig *out, const char *name,
                                      struct defrag_error *err)
{
    if (!*name)
        name = "default";
    if (!dfg_is_object_name(name) || strchr(name, '.') ||
        strlen(name) >= sizeof(out->namespace_name))
        return dfg_fail(err, DEFRAG_EINVAL,
                        "bad namespace \"%s\": write up to 63 lower-case letters, digits and "
                        "hyphens",
                        name);
    snprintf(out->namespace_name, sizeof(out->namespace_name), "%s", name);
    return DEFRAG_OK;
}

static enum defrag_code use_context(struct dfg_kubeconfig *out, const cJSON *files,
                                    const char *name, const char *namespace_name,
                                    struct defrag_error *err)
{
    struct dfg_kube_entry context = { 0 }, cluster = { 0 }, user = { 0 };

    if (find_entry(&context, files, "context", name, err) != DEFRAG_OK ||
        find_entry(&cluster, files, "cluster", dfg_get_string(context.fields, "cluster"), err))
        return err->code;

    const char *user_name = dfg_get_string(context.fields, "user");
    if (*user_name && find_entry(&user, files, "user", user_name, err) != DEFRAG_OK)
        return err->code;
    if (!namespace_name)
        namespace_name = dfg_get_string(context.fields, "namespace");
    if (set_namespace(out, namespace_name, err) != DEFRAG_OK)
        return err->code;
    return dfg_kubeconfig_apply(out, &cluster, &user, err);
}

static enum defrag_code use_service_account(struct dfg_kubeconfig *out, const char *host,
                                            const char *namespace_name, struct defrag_error *err)
{
    const char *port = getenv("KUBERNETES_SERVICE_PORT");
    char server[DFG_URL_SIZE], *own_namespace = NULL;
    cJSON *fields = cJSON_CreateObject();
    struct dfg_kube_entry entry = { fields, "the service account" };
    enum defrag_code rc = DEFRAG_OK;

    snprintf(server, sizeof(server), strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host,
             port && *port ? port : "443");
    dfg_put_string(fields, "server", server);
    dfg_put_string(fields, "certificate-authority", SERVICE_ACCOUNT "ca.crt");
    dfg_put_string(fields, "tokenFile", SERVICE_ACCOUNT "token");
    if (access(SERVICE_ACCOUNT "token", F_OK) != 0) {
        dfg_fail(err, DEFRAG_EINVAL, "this pod has no service account token in " SERVICE_ACCOUNT);
        rc = dfg_hint(err, "Set automountServiceAccountToken: true, or give --kubeconfig.");
    } else if (!namespace_name) {
        rc = dfg_read_file(&own_namespace, NULL, SERVICE_ACCOUNT "namespace", 256, entry.file, err);
    }
    if (rc == DEFRAG_OK)
        rc = set_namespace(out, namespace_name ? namespace_name : dfg_trim(own_namespace), err);
    if (rc == DEFRAG_OK)
        rc = dfg_kubeconfig_apply(out, &entry, &entry, err);
    free(own_namespace);
    cJSON_Delete(fields);
    return rc;
}

static enum defrag_code choose(struct dfg_kubeconfig *out, const cJSON *files,
                               const struct dfg_kube_settings *settings, struct defrag_error *err)
{
    const char *context = settings->context ? settings->context : "";
    const char *host = getenv("KUBERNETES_SERVICE_HOST");

    for (const cJSON *file = files->child; file && !*context; file = file->next)
        context = dfg_get_string(file, "current-context");
    if (*context && files->child)
        return use_context(out, files, context, settings->namespace_name, err);
    if (!*context && !settings->kubeconfig && host && *host)
        return use_service_account(out, host, settings->namespace_name, err);
    if (files->child) {
        dfg_fail(err, DEFRAG_EINVAL, "%s has no current-context", files->child->string);
        return dfg_hint(err, "Pick a context with --context.");
    }
    if (settings->kubeconfig)
        return dfg_fail(err, DEFRAG_EINVAL, "%s is empty", settings->kubeconfig);
    dfg_fail(err, DEFRAG_EINVAL, "there is no kubeconfig in KUBECONFIG or ~/.kube/config");
    return dfg_hint(err, "Give one with --kubeconfig, or run in a pod.");
}

enum defrag_code dfg_kubeconfig_load(struct dfg_kubeconfig *out,
                                     const struct dfg_kube_settings *settings,
                                     struct defrag_error *err)
{
    cJSON *files = cJSON_CreateObject();

    *out = (struct dfg_kubeconfig){ 0 };
    if (!files)
        return dfg_fail_memory(err);

    enum defrag_code rc = add_files(files, settings, err);
    if (rc == DEFRAG_OK)
        rc = choose(out, files, settings, err);
    cJSON_Delete(files);
    return rc;
}
