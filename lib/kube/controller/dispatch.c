/* Finding an idle worker, and starting and joining its thread. */
#include "kube/controller/dispatch.h"

#include "kube/controller/policy_work.h"
#include "kube/controller/reconcile_run.h"

#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>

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

struct dfg_worker *dfg_idle_worker_for(const struct dfg_controller *controller, enum dfg_work kind,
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

bool dfg_worker_is_on_cluster(const struct dfg_worker *worker, const struct dfg_object *object)
{
    return strcmp(worker->cluster, object->cluster) == 0 &&
           strcmp(worker->namespace_name, object->ref.namespace_name) == 0;
}

bool dfg_cluster_is_busy(const struct dfg_controller *controller, const struct dfg_object *object)
{
    for (size_t i = 0; i < controller->worker_count; i++) {
        const struct dfg_worker *worker = &controller->workers[i];

        if ((worker->kind == DFG_WORK_RUN || worker->kind == DFG_WORK_RESCUE) &&
            dfg_worker_is_on_cluster(worker, object))
            return true;
    }
    return false;
}

static void *work(void *context)
{
    struct dfg_worker *worker = context;

    if (worker->kind == DFG_WORK_RUN || worker->kind == DFG_WORK_WRITE_STATUS)
        dfg_reconcile_run(worker);
    else if (worker->kind == DFG_WORK_PROBE)
        dfg_probe_for_policy(worker);
    else
        dfg_rescue_for_policy(worker);
    atomic_store(&worker->done, true);
    eventfd_write(worker->shared->wake_fd, 1);
    return NULL;
}

bool dfg_worker_start(struct dfg_worker *worker, enum dfg_work kind, struct dfg_object *object,
                      struct dfg_shared *shared)
{
    snprintf(worker->namespace_name, sizeof(worker->namespace_name), "%s",
             object->ref.namespace_name);
    snprintf(worker->name, sizeof(worker->name), "%s", object->ref.name);
    snprintf(worker->uid, sizeof(worker->uid), "%s", object->ref.uid);
    snprintf(worker->cluster, sizeof(worker->cluster), "%s", object->cluster);
    dfg_format(worker->label, sizeof(worker->label), "%s/%s", worker->namespace_name, worker->name);
    worker->ref =
        (struct dfg_ref){ object->ref.of, worker->namespace_name, worker->name, worker->uid };
    worker->kind = kind;
    worker->shared = shared;
    worker->generation = object->generation;
    worker->is_retry = object->retry.failures > 0;
    worker->unwritten = object->retry.unwritten;
    worker->patient = object->retry.contact != DFG_CONTACT_UNKNOWN;
    worker->contact = DFG_CONTACT_UNKNOWN;
    worker->gone = worker->postponed = false;
    worker->result = (struct defrag_error){ 0 };
    atomic_store(&worker->done, false);
    dfg_worker_set_options(worker);
    if (!worker->api.login)
        dfg_api_init(&worker->api, shared->login, &worker->options.caller,
                     worker->options.connection.dial_timeout);
    if (pthread_create(&worker->thread, NULL, work, worker) != 0) {
        worker->kind = DFG_WORK_NONE;
        worker->unwritten = NULL;
        return false;
    }
    object->retry.unwritten = NULL;
    object->retry.with_worker = true;
    return true;
}

void dfg_worker_clear(struct dfg_worker *worker)
{
    if (worker->kind != DFG_WORK_NONE)
        pthread_join(worker->thread, NULL);
    cJSON_Delete(worker->object);
    cJSON_Delete(worker->unwritten);
    defrag_report_free(worker->report);
    worker->object = worker->unwritten = NULL;
    worker->report = NULL;
    worker->kind = DFG_WORK_NONE;
}
