/* What every object of our API group has. The trees are built as in util/json_path.h. */
#ifndef DFG_RESOURCE_H
#define DFG_RESOURCE_H

#include "kube/client/names.h"
#include "util/json_path.h"

/* An object with nothing but its apiVersion and kind. */
cJSON *dfg_resource_new(const char *kind);
void dfg_resource_add_owner(cJSON *object, const char *kind, const char *name, const char *uid);

#endif
