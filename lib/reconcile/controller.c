/* Which objects the controller serves, whether it is elected, and when it may write them. */
#include "reconcile/controller.h"

#include "resources/status.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define FIRST_RETRY_MS (2 * DFG_SECOND)
#define LAST_RETRY_MS (300 * DFG_SECOND)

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

bool dfg_request_write(struct dfg_controller *controller, const struct dfg_object *object)
{
    int64_t now = dfg_clock_ms();

    if (now < object->retry.at || dfg_await_election(controller) != DFG_ELECTED)
        return false;
    /* A write that hangs takes a whole pass, so those that have failed yield to the others. */
    bool failing = object->retry.failures > 0;
    if (now < controller->pass_ends && !(failing && controller->pass <= controller->crowded_until))
        return true;
    if (!failing)
        controller->crowded_until = controller->pass + 1;
    controller->work_left = true;
    return false;
}

bool dfg_note_write(struct dfg_controller *controller, struct dfg_object *object,
                    enum dfg_answer answer, const struct defrag_error *err)
{
    if (answer == DFG_API_ABSENT) {
        object->keeper = DFG_GOING;
    } else if (answer == DFG_API_CONFLICT) {
        object->retry.at = dfg_later(controller, DFG_TICK_MS); /* The watch will tell us. */
    } else if (answer != DFG_API_OK) {
        object->retry.at = dfg_later(
            controller, dfg_back_off(FIRST_RETRY_MS, object->retry.failures++, LAST_RETRY_MS));
        dfg_emit_error(dfg_caller_for(controller, object), DEFRAG_EVENT_WARNING, err);
        dfg_note_outcome(controller, controller->label, err);
    }
    return answer == DFG_API_OK;
}

enum dfg_answer dfg_write_status(cJSON **stored, struct dfg_controller *controller,
                                 struct dfg_object *object, cJSON *status)
{
    const struct dfg_collection *of = object->ref.of;
    struct dfg_watch *watch = of == &dfg_runs ? &controller->runs : &controller->policies;
    cJSON *body = cJSON_CreateObject(), *reply = NULL;
    uint64_t before = object->version;
    struct defrag_error err;
    char version[24];

    snprintf(version, sizeof(version), "%" PRIu64, before);
    dfg_put(body, "status", status);
    dfg_caller_for(controller, object);

    enum dfg_answer answer =
        dfg_api_patch(&reply, &controller->api, &object->ref, version, body, &err);
    if (dfg_note_write(controller, object, answer, &err)) {
        dfg_cache_put(&watch->cache, dfg_object_new(of, reply));
        /* A webhook or another CRD dropped what we sent. Sending it again would never end. */
        if (object->version == before) {
            dfg_fail(&err, DEFRAG_EFAILED, "the API server does not keep the status that we write");
            dfg_note_write(controller, object, answer = DFG_API_REFUSED, &err);
        }
    }
    if (stored)
        *stored = reply;
    else
        cJSON_Delete(reply);
    return answer;
}
