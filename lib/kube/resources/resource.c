/* Starts an object of our API group, and gives it an owner. */
#include "kube/resources/resource.h"

cJSON *dfg_resource_new(const char *kind)
{
    cJSON *object = cJSON_CreateObject();

    dfg_put_string(object, "apiVersion", DFG_API_VERSION);
    dfg_put_string(object, "kind", kind);
    return object;
}

void dfg_resource_add_owner(cJSON *object, const char *kind, const char *name, const char *uid)
{
    cJSON *owner = dfg_resource_new(kind);

    dfg_put_string(owner, "name", name);
    dfg_put_string(owner, "uid", uid);
    dfg_put(owner, "controller", cJSON_CreateTrue());
    dfg_push(object, "metadata.ownerReferences", owner);
}
