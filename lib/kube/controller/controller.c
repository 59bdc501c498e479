#include "kube/controller/controller.h"

#include "kube/resources/events.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_RETRY_MS (2 * DFG_SECOND)
#define LAST_RETRY_MS (300 * DFG_SECOND)

const struct defrag_options *dfg_about(struct dfg_reconciler *reconciler,
                                       const struct dfg_object *object)
{
    dfg_format(reconciler->label, sizeof(reconciler->label), "%s/%s", object->ref.namespace_name,
               object->ref.name);
    return &reconciler->options;
}

bool dfg_serves(struct dfg_reconciler *reconciler, struct dfg_object *object)
{
    struct dfg_ref cluster = { &dfg_clusters, object->ref.namespace_name, object->cluster, NULL };
    bool theirs =
        !reconciler->options.cozystack && dfg_table_find(&reconciler->clusters.table, &cluster);

    if (object->keeper == DFG_OURS && !theirs)
        return true;
    if (object->memo.explained || object->run.finished || object->keeper == DFG_RECORDED ||
        object->keeper == DFG_GOING)
        return false;
    object->memo.explained = true;
    if (theirs)
        dfg_emit(dfg_about(reconciler, object), DEFRAG_EVENT_STEP, NULL,
                 "left alone: %s is an EtcdCluster, whose operator may carry this out itself; if "
                 "it does not, give --cozystack",
                 object->cluster);
    else
        dfg_emit(dfg_about(reconciler, object), DEFRAG_EVENT_STEP, NULL,
                 "left alone: another controller writes its status");
    return false;
}

enum dfg_standing dfg_standing(struct dfg_reconciler *reconciler)
{
    struct dfg_lease *lease = &reconciler->shared.lease;
    struct defrag_error err;

    if (!lease->standing_for_election) {
        dfg_lease_stand(lease);
        while (dfg_lease_standing(lease) == DFG_UNDECIDED && !dfg_lease_failure(lease, &err) &&
               dfg_pause(5, reconciler->options.cancel, DFG_FINISH_UP))
            continue;
    }
    return dfg_cancel_urge(reconciler->options.cancel) ? DFG_UNDECIDED : dfg_lease_standing(lease);
}

bool dfg_may_write(struct dfg_reconciler *reconciler, const struct dfg_object *object)
{
    int64_t now = dfg_clock_ms();

    if (now < object->memo.retry_at || dfg_standing(reconciler) != DFG_ELECTED)
        return false;
    /* A write that hangs takes a whole turn, so those that have failed yield to the others. */
    bool failing = object->memo.failures > 0;
    if (now < reconciler->turn_ends && !(failing && reconciler->turn <= reconciler->crowded_until))
        return true;
    if (!failing)
        reconciler->crowded_until = reconciler->turn + 1;
    reconciler->work_left = true;
    return false;
}

int64_t dfg_later(const struct dfg_reconciler *reconciler, int64_t ms)
{
    return reconciler->options.watch ? dfg_clock_ms() + ms : INT64_MAX;
}

void dfg_note_outcome(struct dfg_reconciler *reconciler, const char *label,
                      const struct defrag_error *result)
{
    static const int gravity[] = {
        [DEFRAG_EDEFERRED] = 1, [DEFRAG_ENOSPACE] = 2, [DEFRAG_EFAILED] = 3, [DEFRAG_ENOMEM] = 4
    };
    /* A bad object is no fault of the command line. */
    enum defrag_code code = result->code == DEFRAG_EINVAL ? DEFRAG_EFAILED : result->code;

    if (reconciler->options.watch || gravity[code] <= gravity[reconciler->outcome.code])
        return;
    dfg_fail(&reconciler->outcome, code, "%s: %s", label, result->message);
    memcpy(reconciler->outcome.hint, result->hint, sizeof(result->hint));
}

bool dfg_wrote(struct dfg_reconciler *reconciler, struct dfg_object *object, enum dfg_answer answer,
               const struct defrag_error *err)
{
    if (answer == DFG_API_ABSENT) {
        object->keeper = DFG_GOING;
    } else if (answer == DFG_API_CONFLICT) {
        object->memo.retry_at = dfg_later(reconciler, DFG_TICK_MS); /* The watch will tell us. */
    } else if (answer != DFG_API_OK) {
        object->memo.retry_at = dfg_later(
            reconciler, dfg_back_off(FIRST_RETRY_MS, object->memo.failures++, LAST_RETRY_MS));
        dfg_tell(dfg_about(reconciler, object), DEFRAG_EVENT_WARNING, err);
        dfg_note_outcome(reconciler, reconciler->label, err);
    }
    return answer == DFG_API_OK;
}

enum dfg_answer dfg_write_status(cJSON **stored, struct dfg_reconciler *reconciler,
                                 struct dfg_object *object, cJSON *status)
{
    const struct dfg_collection *of = object->ref.of;
    struct dfg_feed *feed = of == &dfg_runs ? &reconciler->runs : &reconciler->policies;
    cJSON *body = cJSON_CreateObject(), *reply = NULL;
    uint64_t before = object->version;
    struct defrag_error err;
    char version[24];

    snprintf(version, sizeof(version), "%" PRIu64, before);
    dfg_put(body, "status", status);
    dfg_about(reconciler, object);

    enum dfg_answer answer =
        dfg_api_patch(&reply, &reconciler->api, &object->ref, version, body, &err);
    if (dfg_wrote(reconciler, object, answer, &err)) {
        dfg_table_put(&feed->table, dfg_object_new(of, reply));
        /* A webhook or another CRD dropped what we sent. Sending it again would never end. */
        if (object->version == before) {
            dfg_fail(&err, DEFRAG_EFAILED, "the API server does not keep the status that we write");
            dfg_wrote(reconciler, object, answer = DFG_API_REFUSED, &err);
        }
    }
    if (stored)
        *stored = reply;
    else
        cJSON_Delete(reply);
    return answer;
}

static struct dfg_workload workload_of(const struct dfg_reconciler *reconciler)
{
    struct dfg_workload load = { 0 };

    for (size_t i = 0; i < reconciler->task_count; i++) {
        const struct dfg_task *task = &reconciler->tasks[i];
        bool busy = task->kind != DFG_IDLE;

        if (task->worker == DFG_JOB_WORKER) {
            load.jobs++;
            load.busy_jobs += busy;
            load.retrying_jobs += busy && task->is_retry;
        } else {
            load.probes++;
            load.busy_probes += busy;
            load.silent_runs += task->kind == DFG_ATTEMPT && task->patient;
            load.silent_policies += task->kind == DFG_LOOK && task->patient;
        }
    }
    return load;
}

struct dfg_task *dfg_task_for(const struct dfg_reconciler *reconciler, enum dfg_task_kind kind,
                              const struct dfg_object *object)
{
    struct dfg_workload load = workload_of(reconciler);
    enum dfg_worker worker = DFG_PROBE_WORKER;

    if (kind == DFG_ATTEMPT)
        worker = dfg_worker_for_run(&load, object->memo.contact, object->memo.failures > 0);
    else if (kind == DFG_LOOK)
        worker = dfg_worker_for_policy(&load, object->memo.contact);
    for (size_t i = 0; i < reconciler->task_count; i++)
        if (reconciler->tasks[i].kind == DFG_IDLE && reconciler->tasks[i].worker == worker)
            return &reconciler->tasks[i];
    return NULL;
}

bool dfg_cluster_is_busy(const struct dfg_reconciler *reconciler, const struct dfg_object *object)
{
    for (size_t i = 0; i < reconciler->task_count; i++) {
        const struct dfg_task *task = &reconciler->tasks[i];

        if ((task->kind == DFG_ATTEMPT || task->kind == DFG_RESCUE) &&
            strcmp(task->cluster, object->cluster) == 0 &&
            strcmp(task->namespace_name, object->ref.namespace_name) == 0)
            return true;
    }
    return false;
}
