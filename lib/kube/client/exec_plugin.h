/* Running a kubeconfig's exec plugin. */
#ifndef DFG_EXEC_PLUGIN_H
#define DFG_EXEC_PLUGIN_H

#include "util/event.h"
#include "util/json_path.h"

/* Returns the ExecCredential that it printed. The plugin shares our stderr, and has no input. */
enum defrag_code dfg_plugin_run(cJSON **credential, const cJSON *plugin,
                                const struct defrag_cancel *cancel, struct defrag_error *err);

#endif
