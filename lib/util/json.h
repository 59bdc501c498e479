/* JSON text to and from cJSON trees. json_path.h reads and builds the trees. */
#ifndef DFG_JSON_H
#define DFG_JSON_H

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>

#define DFG_JSON_MAX_DEPTH 64

/* Parses the first value. Returns NULL if it is malformed or nested too deep. */
cJSON *dfg_json_parse(const char *text, size_t length);
/* The same, but in a text that is nested too deep it empties whatever lies 32 levels down. */
cJSON *dfg_json_parse_pruned(const char *text, size_t length);
/* About how much memory either parser would take, found without taking any. */
size_t dfg_json_parsed_size(const char *text, size_t length);
/* Indents with spaces. Returns NULL when out of memory. Release the result with free(). */
char *dfg_json_write(const cJSON *document);

#endif
