/* The credentials for the API server, kept fresh. Safe to share between threads. */
#ifndef DFG_KUBE_LOGIN_H
#define DFG_KUBE_LOGIN_H

#include "kube/kubeconfig.h"
#include "util/caller.h"

#include <pthread.h>

struct dfg_login {
    struct dfg_kubeconfig config;
    pthread_mutex_t mutex;
    cJSON *credential; /* What the plugin printed last. */
};

/* Owned copies. Each may be NULL. */
struct dfg_credentials {
    char *authorization, *cert, *key;
};

/* Dials and runs nothing. *out is NULL on failure. */
enum defrag_code dfg_login_new(struct dfg_login **out, const struct dfg_kube_settings *settings,
                               struct defrag_error *err);
void dfg_login_free(struct dfg_login *login);

/* Release *out whatever the result. */
enum defrag_code dfg_login_credentials(struct dfg_credentials *out, struct dfg_login *login,
                                       const struct defrag_cancel *cancel,
                                       struct defrag_error *err);
void dfg_credentials_release(struct dfg_credentials *credentials);

/* Call after a 401. Returns whether asking again may give other credentials. */
bool dfg_login_refused(struct dfg_login *login);

#endif
