/* Filling the typed field of an option. */
#ifndef DFG_OPTION_VALUES_H
#define DFG_OPTION_VALUES_H

#include "options/table.h"

/* Parses text into the option's field, which borrows it. label names the flag or variable. */
enum defrag_code dfg_option_parse(struct defrag_options *options, const struct dfg_option *option,
                                  const char *text, const char *label, struct defrag_error *err);
/* Marks the field as not given, for an option without a default. */
void dfg_option_clear(struct defrag_options *options, const struct dfg_option *option);

#endif
