/* Finding the API server and our credentials in the places where kubectl looks. */
#ifndef DFG_KUBECONFIG_H
#define DFG_KUBECONFIG_H

#include "kube/client/kubeconfig_entry.h"
#include "options/settings.h"

/* Reads --kubeconfig, else KUBECONFIG, else ~/.kube/config, else the pod's service account.
 * Dials and runs nothing. Release *out whatever the result. */
enum defrag_code dfg_kubeconfig_load(struct dfg_kubeconfig *out,
                                     const struct dfg_kube_settings *settings,
                                     struct defrag_error *err);

#endif
