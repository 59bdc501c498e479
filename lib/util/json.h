/* JSON trees, and dotted paths into them. */
#ifndef DFG_UTIL_JSON_H
#define DFG_UTIL_JSON_H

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

/* Each accepts a NULL tree. As in Kubernetes, null is the same as absent. */
cJSON *dfg_get(const cJSON *tree, const char *path);
/* For a key that may hold dots, such as a label's. */
cJSON *dfg_get_key(const cJSON *tree, const char *path, const char *key);
/* Returns "" unless there is a string. */
const char *dfg_get_string(const cJSON *tree, const char *path);
bool dfg_has_string(const cJSON *tree, const char *path, const char *value);
/* These return DFG_UNKNOWN unless there is such a value. A time is in Unix seconds. */
int64_t dfg_get_integer(const cJSON *tree, const char *path);
int64_t dfg_get_time(const cJSON *tree, const char *path);

/* False unless the node is a whole number that fits. */
bool dfg_as_integer(int64_t *out, const cJSON *node);
/* Returns "" unless the node is a string. */
const char *dfg_as_string(const cJSON *node);

/* These make the objects on the path, replace what was there, and take over the value. If memory
 * runs out, or the value is NULL, the tree becomes invalid and cannot be printed. So there is one
 * failure to check, at the end, and half an object is never sent. */
void dfg_put(cJSON *tree, const char *path, cJSON *value);
void dfg_put_key(cJSON *tree, const char *path, const char *key, cJSON *value);
void dfg_put_string(cJSON *tree, const char *path, const char *value);
/* Appends to the array at the path. */
void dfg_push(cJSON *tree, const char *path, cJSON *value);
/* These put nothing for NULL or DFG_UNKNOWN. */
void dfg_put_copy(cJSON *tree, const char *path, const cJSON *value);
void dfg_put_integer(cJSON *tree, const char *path, int64_t value);
void dfg_put_time(cJSON *tree, const char *path, int64_t unix_seconds);
/* The time now, with the six decimals that Leases and Events need. */
void dfg_put_micro_time(cJSON *tree, const char *path);

/* A number that keeps all 64 bits. */
cJSON *dfg_integer(int64_t value);

#endif
