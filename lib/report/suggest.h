/* The commands that hints suggest. */
#ifndef DFG_SUGGEST_H
#define DFG_SUGGEST_H

#include "options/options.h"

/* Writes "etcd-defrag COMMAND" and the user's flags that it needs, without secrets. omitted lists
 * flags to leave out, as in " --member", and may be empty. */
void dfg_options_command_line(char *out, size_t size, const struct defrag_options *options,
                              const char *command, const char *omitted);

/* Add such a line to the hint. */
void dfg_suggest_without(struct defrag_error *err, const struct defrag_options *options,
                         const char *omitted, const char *format, ...) DFG_PRINTF(4, 5);
#define dfg_suggest(err, options, ...) dfg_suggest_without(err, options, "", __VA_ARGS__)

#endif
