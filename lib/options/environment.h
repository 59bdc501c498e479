/* What defrag_options_read_environment() saw but did not use. */
#ifndef DFG_OPTIONS_ENVIRONMENT_H
#define DFG_OPTIONS_ENVIRONMENT_H

#include "options/options.h"

/* A variable that somebody may expect us to read: one of etcdctl's v2 API, which has a replacement,
 * or one for --discovery-srv while the cluster is named in another way. */
struct dfg_ignored_variable {
    const char *name, *replacement, *option;
};

/* Returns the index'th of those that were set while their option was not, or NULL. */
const struct dfg_ignored_variable *dfg_ignored_variable_at(const struct defrag_options *options,
                                                           size_t index);

#endif
