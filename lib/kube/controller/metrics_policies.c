/* Tells the metrics the state of each policy that is served. */
#include "kube/controller/metrics_policies.h"

#include <stdlib.h>

static bool has_series(struct dfg_controller *controller, struct dfg_object *policy)
{
    return *policy->condition.reason && dfg_check_served(controller, policy);
}

static uint64_t hash_of_versions(struct dfg_controller *controller)
{
    const struct dfg_cache *policies = &controller->policies.cache;
    uint64_t hash = 0;

    for (size_t i = 0; i < policies->count; i++)
        if (has_series(controller, policies->objects[i]))
            hash = (hash ^ policies->objects[i]->version) * UINT64_C(1099511628211);
    return hash;
}

static struct dfg_policy_metrics metrics_of(const struct dfg_object *policy)
{
    return (struct dfg_policy_metrics){
        .namespace_name = policy->ref.namespace_name,
        .cluster_name = policy->cluster,
        .name = policy->ref.name,
        .state = policy->condition.reason,
        .active = policy->condition.holds,
    };
}

void dfg_publish_policies(struct dfg_controller *controller)
{
    const struct dfg_cache *policies = &controller->policies.cache;
    size_t count = 0;

    if (!controller->shared.metrics)
        return;

    uint64_t hash = hash_of_versions(controller);
    if (hash == controller->published_policies)
        return;

    struct dfg_policy_metrics *rows = calloc(policies->count + 1, sizeof(*rows));
    for (size_t i = 0; rows && i < policies->count; i++)
        if (has_series(controller, policies->objects[i]))
            rows[count++] = metrics_of(policies->objects[i]);
    if (rows && dfg_metrics_set_policies(controller->shared.metrics, rows, count))
        controller->published_policies = hash;
    free(rows);
}
