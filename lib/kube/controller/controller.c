#include "kube/controller/controller.h"

#include "kube/resources/events.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_RETRY_MS (2 * DFG_SECOND)
#define LAST_RETRY_MS (300 * DFG_SECOND)

const struct defrag_options *dfg_about(struct dfg_controller *controller,
                                       const struct dfg_object *object)
{
    dfg_format(controller->label, sizeof(controller->label), "%s/%s", object->ref.namespace_name,
               object->ref.name);
    return &controller->options;
}

bool dfg_serves(struct dfg_controller *controller, struct dfg_object *object)
{
    struct dfg_ref cluster = { &dfg_clusters, object->ref.namespace_name, object->cluster, NULL };
    bool theirs = !controller->options.controller.cozystack &&
                  dfg_cache_find(&controller->clusters.cache, &cluster);

    if (object->keeper == DFG_OURS && !theirs)
        return true;
    if (object->retry.explained || object->run.finished || object->keeper == DFG_RECORDED ||
        object->keeper == DFG_GOING)
        return false;
    object->retry.explained = true;
    if (theirs)
        dfg_emit(&dfg_about(controller, object)->caller, DEFRAG_EVENT_STEP, NULL,
                 "left alone: %s is an EtcdCluster, whose operator may carry this out itself; if "
                 "it does not, give --cozystack",
                 object->cluster);
    else
        dfg_emit(&dfg_about(controller, object)->caller, DEFRAG_EVENT_STEP, NULL,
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
               dfg_pause(5, controller->options.caller.cancel, DFG_CANCEL_GRACEFUL))
            continue;
    }
    return dfg_cancel_level_of(controller->options.caller.cancel) ? DFG_UNDECIDED
                                                                  : dfg_lease_standing(lease);
}

bool dfg_may_write(struct dfg_controller *controller, const struct dfg_object *object)
{
    int64_t now = dfg_clock_ms();

    if (now < object->retry.retry_at || dfg_await_election(controller) != DFG_ELECTED)
        return false;
    /* A write that hangs takes a whole turn, so those that have failed yield to the others. */
    bool failing = object->retry.failures > 0;
    if (now < controller->pass_ends && !(failing && controller->pass <= controller->crowded_until))
        return true;
    if (!failing)
        controller->crowded_until = controller->pass + 1;
    controller->work_left = true;
    return false;
}

int64_t dfg_later(const struct dfg_controller *controller, int64_t ms)
{
    return controller->options.controller.watch ? dfg_clock_ms() + ms : INT64_MAX;
}

void dfg_note_outcome(struct dfg_controller *controller, const char *label,
                      const struct defrag_error *result)
{
    static const int gravity[] = {
        [DEFRAG_EDEFERRED] = 1, [DEFRAG_ENOSPACE] = 2, [DEFRAG_EFAILED] = 3, [DEFRAG_ENOMEM] = 4
    };
    /* A bad object is no fault of the command line. */
    enum defrag_code code = result->code == DEFRAG_EINVAL ? DEFRAG_EFAILED : result->code;

    if (controller->options.controller.watch || gravity[code] <= gravity[controller->outcome.code])
        return;
    dfg_fail(&controller->outcome, code, "%s: %s", label, result->message);
    memcpy(controller->outcome.hint, result->hint, sizeof(result->hint));
}

bool dfg_wrote(struct dfg_controller *controller, struct dfg_object *object, enum dfg_answer answer,
               const struct defrag_error *err)
{
    if (answer == DFG_API_ABSENT) {
        object->keeper = DFG_GOING;
    } else if (answer == DFG_API_CONFLICT) {
        object->retry.retry_at = dfg_later(controller, DFG_TICK_MS); /* The watch will tell us. */
    } else if (answer != DFG_API_OK) {
        object->retry.retry_at = dfg_later(
            controller, dfg_back_off(FIRST_RETRY_MS, object->retry.failures++, LAST_RETRY_MS));
        dfg_emit_error(&dfg_about(controller, object)->caller, DEFRAG_EVENT_WARNING, err);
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
    dfg_about(controller, object);

    enum dfg_answer answer =
        dfg_api_patch(&reply, &controller->api, &object->ref, version, body, &err);
    if (dfg_wrote(controller, object, answer, &err)) {
        dfg_cache_put(&watch->cache, dfg_object_new(of, reply));
        /* A webhook or another CRD dropped what we sent. Sending it again would never end. */
        if (object->version == before) {
            dfg_fail(&err, DEFRAG_EFAILED, "the API server does not keep the status that we write");
            dfg_wrote(controller, object, answer = DFG_API_REFUSED, &err);
        }
    }
    if (stored)
        *stored = reply;
    else
        cJSON_Delete(reply);
    return answer;
}

static struct dfg_workload workload_of(const struct dfg_controller *controller)
{
    struct dfg_workload load = { 0 };

    for (size_t i = 0; i < controller->worker_count; i++) {
        const struct dfg_worker *worker = &controller->workers[i];
        bool busy = worker->kind != DFG_WORK_NONE;

        if (worker->pool == DFG_JOB_WORKER) {
            load.jobs++;
            load.busy_jobs += busy;
            load.retrying_jobs += busy && worker->is_retry;
        } else {
            load.probes++;
            load.busy_probes += busy;
            load.silent_runs += worker->kind == DFG_WORK_RUN && worker->patient;
            load.silent_policies += worker->kind == DFG_WORK_PROBE && worker->patient;
        }
    }
    return load;
}

struct dfg_worker *dfg_task_for(const struct dfg_controller *controller, enum dfg_work kind,
                                const struct dfg_object *object)
{
    struct dfg_workload load = workload_of(controller);
    enum dfg_worker_pool pool = DFG_PROBE_WORKER;

    if (kind == DFG_WORK_RUN)
        pool = dfg_worker_for_run(&load, object->retry.contact, object->retry.failures > 0);
    else if (kind == DFG_WORK_PROBE)
        pool = dfg_worker_for_policy(&load, object->retry.contact);
    for (size_t i = 0; i < controller->worker_count; i++)
        if (controller->workers[i].kind == DFG_WORK_NONE && controller->workers[i].pool == pool)
            return &controller->workers[i];
    return NULL;
}

bool dfg_cluster_is_busy(const struct dfg_controller *controller, const struct dfg_object *object)
{
    for (size_t i = 0; i < controller->worker_count; i++) {
        const struct dfg_worker *worker = &controller->workers[i];

        if ((worker->kind == DFG_WORK_RUN || worker->kind == DFG_WORK_RESCUE) &&
            strcmp(worker->cluster, object->cluster) == 0 &&
            strcmp(worker->namespace_name, object->ref.namespace_name) == 0)
            return true;
    }
    return false;
}
