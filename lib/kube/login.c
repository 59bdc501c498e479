/* Supplies the credentials for each request: from the kubeconfig, a token file or a plugin. */
#include "kube/login.h"

#include "http/http.h"
#include "kube/kubeconfig.h"
#include "util/caller.h"
#include "util/file.h"
#include "util/json.h"
#include "util/process.h"
#include "util/system.h"
#include "util/text.h"
#include "util/yaml.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Runs a kubeconfig's exec plugin, and checks the credential that it prints. */

/* Long enough for a person to log in with a browser. */
#define TIMEOUT_MS (120 * DFG_SECOND)
#define POLL_MS 10

/* variables maps each name to "name=value", so a later one replaces an earlier one. */
static void set_variable(cJSON *lists, const char *name, size_t length, const char *value)
{
    char *key = strndup(name, length), *line = NULL;

    if (!key || !value || asprintf(&line, "%s=%s", key, value) < 0)
        line = NULL;
    dfg_put_key(lists, "variables", key ? key : "", cJSON_CreateString(line));
    dfg_free_secret(line);
    free(key);
}

static cJSON *arguments_and_variables(const cJSON *plugin)
{
    const cJSON *arguments = dfg_get(plugin, "args"), *variables = dfg_get(plugin, "env");
    const cJSON *each = NULL;
    char *info = cJSON_PrintUnformatted(dfg_get(plugin, "info"));
    cJSON *lists = cJSON_CreateObject();

    dfg_push(lists, "arguments", cJSON_CreateString(dfg_get_string(plugin, "command")));
    cJSON_ArrayForEach (each, arguments)
        dfg_push(lists, "arguments",
                 cJSON_CreateString(each->valuestring ? each->valuestring : ""));
    for (char **line = environ; *line; line++)
        if (strchr(*line, '='))
            set_variable(lists, *line, strcspn(*line, "="), strchr(*line, '=') + 1);
    cJSON_ArrayForEach (each, variables)
        set_variable(lists, dfg_get_string(each, "name"), strlen(dfg_get_string(each, "name")),
                     dfg_get_string(each, "value"));
    set_variable(lists, "KUBERNETES_EXEC_INFO", strlen("KUBERNETES_EXEC_INFO"), info);
    free(info);
    return lists;
}

/* Returns a vector for a new process, which borrows its strings from the list. */
static char **string_vector(const cJSON *list)
{
    char **vector = list ? calloc((size_t)cJSON_GetArraySize(list) + 1, sizeof(*vector)) : NULL;
    size_t count = 0;

    for (const cJSON *each = vector ? list->child : NULL; each; each = each->next)
        vector[count++] = each->valuestring;
    return vector;
}

/* Returns 0 or an errno value. */
static int start(struct dfg_process *process, const cJSON *plugin)
{
    cJSON *lists = arguments_and_variables(plugin);
    char **arguments = string_vector(dfg_get(lists, "arguments"));
    char **variables = string_vector(dfg_get(lists, "variables"));
    int cause = arguments && *arguments && variables
                    ? dfg_process_start(process, DFG_ATTACHED, arguments, variables)
                    : ENOMEM;

    free(arguments);
    free(variables);
    cJSON_Delete(lists);
    return cause;
}

/* Reads what the plugin prints until it has ended. Returns what went wrong, or NULL. */
static const char *collect(char *text, struct dfg_process *process,
                           const struct defrag_cancel *cancel)
{
    int64_t deadline = dfg_clock_ms() + TIMEOUT_MS;

    for (size_t size = 0; size < DFG_MAX_CREDENTIAL;) {
        size_t count = dfg_process_read(process, text + size, DFG_MAX_CREDENTIAL - size, POLL_MS);

        /* Where the status is lost, what it printed decides. */
        if (count == 0 && process->exited)
            return process->status == 0 || process->status == DFG_STATUS_LOST ? NULL : "failed";
        if (dfg_clock_ms() > deadline || dfg_cancel_level_of(cancel) == DFG_CANCEL_IMMEDIATE)
            return "did not finish in time";
        size += count;
    }
    return "printed more than 1 MiB";
}

static const char *parse(cJSON **credential, const char *text, const cJSON *plugin)
{
    struct defrag_error unused;
    cJSON *documents = NULL;

    dfg_yaml_read(&documents, text, strlen(text), "", &unused);
    *credential = cJSON_DetachItemFromArray(documents, 0);
    cJSON_Delete(documents);
    if (!dfg_has_string(*credential, "apiVersion", dfg_get_string(plugin, "apiVersion")))
        return "printed no ExecCredential of the kubeconfig's apiVersion";
    if (!*dfg_get_string(*credential, "status.token") &&
        !(*dfg_get_string(*credential, "status.clientCertificateData") &&
          *dfg_get_string(*credential, "status.clientKeyData")))
        return "printed neither a token nor a certificate with its key";
    return NULL;
}

/* Returns the ExecCredential that it printed. The plugin shares our stderr, and has no input. */
static enum defrag_code plugin_run(cJSON **credential, const cJSON *plugin,
                                   const struct defrag_cancel *cancel, struct defrag_error *err)
{
    const char *command = dfg_get_string(plugin, "command");
    const char *advice = dfg_get_string(plugin, "installHint");
    const char *problem = NULL;
    struct dfg_process process;
    char *text = calloc(1, DFG_MAX_CREDENTIAL + 1);
    int cause = text ? start(&process, plugin) : ENOMEM;

    *credential = NULL;
    if (!cause) {
        problem = collect(text, &process, cancel);
        if (!process.exited)
            dfg_process_end(&process);
        dfg_process_release(&process);
    }
    if (!cause && !problem)
        problem = parse(credential, text, plugin);
    dfg_free_secret(text);
    if (!cause && !problem)
        return DEFRAG_OK;

    cJSON_Delete(*credential);
    *credential = NULL;
    if (problem)
        return dfg_fail(err, DEFRAG_EFAILED, "the credential plugin %s %s", command, problem);
    dfg_fail(err, DEFRAG_EFAILED, "cannot run the credential plugin %s: %s", command,
             strerror(cause));
    while (*advice) {
        size_t length = strcspn(advice, "\n");

        dfg_hint(err, "%.*s", (int)length, advice);
        advice += length + strspn(advice + length, "\n");
    }
    return err->code;
}

/* The kubelet replaces the file well before its token expires, so it is read for each request. */
static enum defrag_code read_token(char **authorization, const char *path, struct defrag_error *err)
{
    char *token = NULL;
    enum defrag_code rc = dfg_read_file(&token, NULL, path, 65536, "tokenFile", err);

    if (rc == DEFRAG_OK)
        rc = dfg_bearer(authorization, token, path, err);
    dfg_free_secret(token);
    return rc;
}

enum defrag_code dfg_login_new(struct dfg_login **out, const struct dfg_kube_settings *settings,
                               struct defrag_error *err)
{
    struct dfg_login *login = calloc(1, sizeof(*login));
    char *authorization = NULL;

    *out = NULL;
    if (!login)
        return dfg_fail_memory(err);
    pthread_mutex_init(&login->mutex, NULL);

    enum defrag_code rc = dfg_kubeconfig_load(&login->config, settings, err);
    if (rc == DEFRAG_OK && login->config.token_file)
        rc = read_token(&authorization, login->config.token_file, err);
    dfg_free_secret(authorization);
    if (rc == DEFRAG_OK)
        *out = login;
    else
        dfg_login_free(login);
    return rc;
}

void dfg_login_free(struct dfg_login *login)
{
    if (!login)
        return;
    dfg_kubeconfig_release(&login->config);
    pthread_mutex_destroy(&login->mutex);
    cJSON_Delete(login->credential);
    free(login);
}

static bool copy(char **out, const char *text)
{
    return !text || !*text || (*out = strdup(text));
}

static enum defrag_code check_certificate(const struct dfg_credentials *credentials,
                                          struct defrag_error *err)
{
    static const struct dfg_tls_origins origins = { .cert = "the plugin's clientCertificateData",
                                                    .key = "the plugin's clientKeyData" };
    const struct dfg_tls tls = { .cert = credentials->cert, .key = credentials->key };

    return dfg_tls_check(&tls, &origins, err);
}

static enum defrag_code ask_plugin(struct dfg_credentials *out, struct dfg_login *login,
                                   const struct defrag_cancel *cancel, struct defrag_error *err)
{
    int64_t expiry = dfg_get_time(login->credential, "status.expirationTimestamp");

    if (!login->credential || (expiry != DFG_UNKNOWN && dfg_now() >= expiry)) {
        cJSON_Delete(login->credential);
        if (plugin_run(&login->credential, login->config.plugin, cancel, err) != DEFRAG_OK)
            return err->code;
    }

    const cJSON *status = dfg_get(login->credential, "status");
    const char *token = dfg_get_string(status, "token");
    if (!copy(&out->cert, dfg_get_string(status, "clientCertificateData")) ||
        !copy(&out->key, dfg_get_string(status, "clientKeyData")))
        return dfg_fail_memory(err);
    if (check_certificate(out, err) != DEFRAG_OK) {
        cJSON_Delete(login->credential); /* The next request asks the plugin again. */
        login->credential = NULL;
        return err->code;
    }
    return *token ? dfg_bearer(&out->authorization, token, "the plugin's token", err) : DEFRAG_OK;
}

enum defrag_code dfg_login_credentials(struct dfg_credentials *out, struct dfg_login *login,
                                       const struct defrag_cancel *cancel, struct defrag_error *err)
{
    const struct dfg_kubeconfig *config = &login->config;

    *out = (struct dfg_credentials){ 0 };
    if (config->plugin) {
        pthread_mutex_lock(&login->mutex);
        enum defrag_code rc = ask_plugin(out, login, cancel, err);
        pthread_mutex_unlock(&login->mutex);
        return rc;
    }
    if (!copy(&out->cert, config->tls.cert) || !copy(&out->key, config->tls.key) ||
        !copy(&out->authorization, config->authorization))
        return dfg_fail_memory(err);
    return config->token_file ? read_token(&out->authorization, config->token_file, err)
                              : DEFRAG_OK;
}

void dfg_credentials_release(struct dfg_credentials *credentials)
{
    dfg_free_secret(credentials->authorization);
    dfg_free_secret(credentials->key);
    free(credentials->cert);
    *credentials = (struct dfg_credentials){ 0 };
}

bool dfg_login_refused(struct dfg_login *login)
{
    pthread_mutex_lock(&login->mutex);
    cJSON_Delete(login->credential);
    login->credential = NULL;
    pthread_mutex_unlock(&login->mutex);
    return login->config.plugin || login->config.token_file;
}
