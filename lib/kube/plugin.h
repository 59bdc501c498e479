/* Running a kubeconfig's exec plugin. */
#ifndef DFG_PLUGIN_H
#define DFG_PLUGIN_H

#include "core/event.h"
#include "kube/tree.h"

/* Returns the ExecCredential that it printed. The plugin shares our stderr, and has no input. */
enum defrag_code dfg_plugin_run(cJSON **credential, const cJSON *plugin,
                                const struct defrag_cancel *cancel, struct defrag_error *err);

#endif
