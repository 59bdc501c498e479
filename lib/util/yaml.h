/* YAML to and from JSON trees, with unquoted values given the types that kubectl gives them. */
#ifndef DFG_UTIL_YAML_H
#define DFG_UTIL_YAML_H

#include "defrag.h"
#include "util/json.h"

#define DFG_YAML_MAX_BYTES ((size_t)8 << 20)

/* Returns an array of the documents in the text. Numbers are raw, and repeated keys are kept.
 * Errors start with "name:line: " and quote nothing from the text, which may hold secrets. */
enum defrag_code dfg_yaml_read(cJSON **documents, const char *text, size_t size, const char *name,
                               struct defrag_error *err);
/* The line of a node that dfg_yaml_read() made, or 0. */
int dfg_yaml_line(const cJSON *node);

/* Returns NULL when out of memory. Release the result with free(). */
char *dfg_yaml_write(const cJSON *tree);

#endif
