/* Supplies the credentials for each request: from the kubeconfig, a token file or a plugin. */
#include "kube/client/login.h"

#include "kube/client/exec_plugin.h"
#include "util/clock.h"
#include "util/file.h"

#include <stdlib.h>
#include <string.h>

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
        if (dfg_plugin_run(&login->credential, login->config.plugin, cancel, err) != DEFRAG_OK)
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
