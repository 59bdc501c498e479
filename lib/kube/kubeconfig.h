/* Finding the API server and our credentials in the places where kubectl looks. */
#ifndef DFG_KUBE_KUBECONFIG_H
#define DFG_KUBE_KUBECONFIG_H

#include "http/tls.h"
#include "options/settings.h"
#include "util/endpoint.h"
#include "util/json.h"
#include "util/text.h"

#define DFG_MAX_CREDENTIAL ((size_t)1 << 20)
#define DFG_MAX_IMPERSONATION_HEADERS 256

/* Owns its pointers, each of which may be NULL. */
struct dfg_kubeconfig {
    struct dfg_endpoint endpoint;
    char prefix[512]; /* What goes before each path, for a server behind a gateway. */
    char *proxy;
    struct dfg_tls tls;
    char namespace_name[64];

    char *authorization; /* The header's value. */
    char *token_file;
    cJSON *plugin;        /* The "exec" entry, with its command resolved and "info" added. */
    cJSON *impersonation; /* Has an array of header lines under "headers". */
};

void dfg_kubeconfig_release(struct dfg_kubeconfig *config);

/* A cluster or a user, and the file that holds it. Its paths are relative to that file. */
struct dfg_kube_entry {
    const cJSON *fields;
    const char *file;
};

enum defrag_code dfg_kubeconfig_apply(struct dfg_kubeconfig *out,
                                      const struct dfg_kube_entry *cluster,
                                      const struct dfg_kube_entry *user, struct defrag_error *err);

/* Makes the value of an Authorization header. origin names the token in an error. */
enum defrag_code dfg_bearer(char **out, const char *token, const char *origin,
                            struct defrag_error *err);

/* Reads --kubeconfig, else KUBECONFIG, else ~/.kube/config, else the pod's service account.
 * Dials and runs nothing. Release *out whatever the result. */
enum defrag_code dfg_kubeconfig_load(struct dfg_kubeconfig *out,
                                     const struct dfg_kube_settings *settings,
                                     struct defrag_error *err);

#endif
