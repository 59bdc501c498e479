/* Reading and building JSON trees by path, as in "spec.clusterRef.name". */
#ifndef DFG_JSON_PATH_H
#define DFG_JSON_PATH_H

#include "util/json.h"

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
