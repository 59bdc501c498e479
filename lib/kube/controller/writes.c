/* When the main thread may write an object, and the back-off after a write fails. */
#include "kube/controller/writes.h"

#include "kube/resources/events.h"

#include <inttypes.h>
#include <stdio.h>

#define FIRST_RETRY_MS (2 * DFG_SECOND)
#define LAST_RETRY_MS (300 * DFG_SECOND)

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
