/* Which objects the controller serves, whether it is elected, and how it has fared. */
#include "kube/controller/controller.h"

#include <string.h>

const struct dfg_caller *dfg_caller_for(struct dfg_controller *controller,
                                        const struct dfg_object *object)
{
    dfg_format(controller->label, sizeof(controller->label), "%s/%s", object->ref.namespace_name,
               object->ref.name);
    return &controller->caller;
}

bool dfg_check_served(struct dfg_controller *controller, struct dfg_object *object)
{
    struct dfg_ref cluster = { &dfg_clusters, object->ref.namespace_name, object->cluster, NULL };
    bool theirs =
        !controller->settings.cozystack && dfg_cache_find(&controller->clusters.cache, &cluster);

    if (object->keeper == DFG_OURS && !theirs)
        return true;
    if (object->explained || object->run.finished || object->keeper == DFG_RECORDED ||
        object->keeper == DFG_GOING)
        return false;
    object->explained = true;
    if (theirs)
        dfg_emit(dfg_caller_for(controller, object), DEFRAG_EVENT_STEP, NULL,
                 "left alone: %s is an EtcdCluster, whose operator may carry this out itself; if "
                 "it does not, give --cozystack",
                 object->cluster);
    else
        dfg_emit(dfg_caller_for(controller, object), DEFRAG_EVENT_STEP, NULL,
                 "left alone: another controller writes its status");
    return false;
}

enum dfg_standing dfg_await_election(struct dfg_controller *controller)
{
    struct dfg_lease *lease = &controller->shared.lease;
    struct defrag_error err;

    if (!lease->standing_for_election) {
        dfg_lease_stand(lease);
        while (dfg_lease_standing(lease) == DFG_UNDECIDED && !dfg_lease_failure(lease, &err) &&
               dfg_pause(5, controller->caller.cancel, DFG_CANCEL_GRACEFUL))
            continue;
    }
    return dfg_cancel_level_of(controller->caller.cancel) ? DFG_UNDECIDED
                                                          : dfg_lease_standing(lease);
}

int64_t dfg_later(const struct dfg_controller *controller, int64_t ms)
{
    return controller->settings.watch ? dfg_clock_ms() + ms : INT64_MAX;
}

void dfg_note_outcome(struct dfg_controller *controller, const char *label,
                      const struct defrag_error *result)
{
    static const int severity[] = {
        [DEFRAG_EDEFERRED] = 1, [DEFRAG_ENOSPACE] = 2, [DEFRAG_EFAILED] = 3, [DEFRAG_ENOMEM] = 4
    };
    /* A bad object is no fault of the command line. */
    enum defrag_code code = result->code == DEFRAG_EINVAL ? DEFRAG_EFAILED : result->code;

    if (controller->settings.watch || severity[code] <= severity[controller->outcome.code])
        return;
    dfg_fail(&controller->outcome, code, "%s: %s", label, result->message);
    memcpy(controller->outcome.hint, result->hint, sizeof(result->hint));
}

struct dfg_object *dfg_policy_of(const struct dfg_controller *controller,
                                 const struct dfg_object *run)
{
    struct dfg_ref owner = { &dfg_policies, run->ref.namespace_name, run->run.policy_name,
                             run->run.policy_uid };

    return owner.name ? dfg_cache_find(&controller->policies.cache, &owner) : NULL;
}
