/* The variables that --before-member and --after-member get. */
#ifndef DFG_HOOK_ENVIRONMENT_H
#define DFG_HOOK_ENVIRONMENT_H

#include "defrag.h"

/* Returns our own variables without any password, and those that describe the call. password is
 * etcd's, or NULL. Release the result with free(). It is NULL when out of memory. */
char **dfg_hook_environment(const struct defrag_hook_call *call, const char *password);

#endif
