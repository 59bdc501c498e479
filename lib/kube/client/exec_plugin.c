/* Runs a kubeconfig's exec plugin, and checks the credential that it prints. */
#include "kube/client/exec_plugin.h"

#include "http/http.h"
#include "kube/client/kubeconfig.h"
#include "util/clock.h"
#include "util/process.h"
#include "util/text.h"
#include "util/yaml.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

enum defrag_code dfg_plugin_run(cJSON **credential, const cJSON *plugin,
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
