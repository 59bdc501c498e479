/* Finds the kubeconfig files and the context's entries, or else the pod's service account. */
#include "kube/client/kubeconfig.h"

#include "kube/client/names.h"
#include "util/file.h"
#include "util/text.h"
#include "util/yaml.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount/"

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
