/* Starts and joins the workers, and has the steps that all their work shares. */
#include "reconcile/workers.h"

#include "etcd/client.h"
#include "etcd/srv.h"
#include "options/table.h"
#include "probe/probe.h"
#include "report/fleet.h"
#include "report/suggest.h"
#include "sweep/sweep.h"

#include <string.h>

static bool uses_flags(const struct dfg_worker *worker)
{
    const struct defrag_options *options = &worker->shared->options;

    /* In any other namespace, a tenant could have our credentials used by naming the cluster. */
    return options->kube.cluster_name &&
           strcmp(options->kube.cluster_name, worker->cluster->name) == 0 &&
           strcmp(options->kube.namespace_name, worker->cluster->namespace_name) == 0;
}

static void set_as_flag(struct defrag_options *options, const char *name, char *value)
{
    ptrdiff_t index = dfg_option_find(name) - dfg_option_table;

    options->given[index] = value;
    options->source[index] = value ? DFG_FROM_FLAG : DFG_DEFAULT;
}

/* Derives the worker's options from the controller's. */
static void set_options(struct dfg_worker *worker)
{
    struct defrag_options *options = &worker->options;

    *options = worker->shared->options;
    options->caller.object = worker->label;
    options->kube.namespace_name = worker->cluster->namespace_name;
    options->kube.cluster_name = worker->cluster->name;
    options->command.advice = DFG_ADVICE_FIELDS;
    if (worker->kind != DFG_WORK_RESCUE)
        options->sweep.wait = 0;
    /* A probe would repeat the same warnings every minute. */
    if (worker->kind == DFG_WORK_PROBE && !options->caller.verbose)
        options->caller.observer = NULL;
    /* reconcile refuses these as flags, but a variable could still set them. */
    options->command.filename = options->sweep.members = NULL;
    options->sweep.local = options->command.prefixes = options->sweep.compaction = false;
    options->sweep.rule = (struct dfg_rule){ 0 };

    /* The commands in hints are read by the object's owner, and must lead to that cluster. */
    for (size_t i = 0; i < dfg_option_count && !uses_flags(worker); i++)
        if (dfg_option_table[i].traits & DFG_TRAIT_CLUSTER)
            set_as_flag(options, dfg_option_table[i].info.name, NULL);
    /* A hook acts with the runner's rights, so another cluster's members must not steer it. */
    if (!uses_flags(worker)) {
        options->sweep.hooks = (struct dfg_hook_settings){ 0 };
        options->sweep.snapshot = options->sweep.data_dir = NULL;
        set_as_flag(options, "before-member", NULL);
        set_as_flag(options, "after-member", NULL);
    }
    set_as_flag(options, "kubeconfig", NULL);
    set_as_flag(options, "context", NULL);
    set_as_flag(options, "namespace", worker->cluster->namespace_name);
    set_as_flag(options, "cluster-name", worker->cluster->name);
}

struct dfg_workload dfg_workload_of(const struct dfg_workers *workers)
{
    struct dfg_workload load = { .jobs = workers->jobs, .probes = workers->count - workers->jobs };

    for (size_t i = 0; i < workers->count; i++) {
        const struct dfg_worker *worker = &workers->each[i];

        if (worker->kind != DFG_WORK_NONE && worker->has_job) {
            load.busy_jobs++;
            load.retrying_jobs += worker->is_retry;
        } else if (worker->kind != DFG_WORK_NONE) {
            load.busy_probes++;
            load.silent_runs += worker->kind == DFG_WORK_RUN && worker->patient;
            load.silent_policies += worker->kind == DFG_WORK_PROBE && worker->patient;
        }
    }
    return load;
}

static enum dfg_worker_pool pool_for(const struct dfg_workers *workers, enum dfg_work kind,
                                     enum dfg_contact contact, bool is_retry)
{
    struct dfg_workload load = dfg_workload_of(workers);

    if (kind == DFG_WORK_RUN)
        return dfg_worker_for_run(&load, contact, is_retry);
    return dfg_worker_for_policy(&load, kind == DFG_WORK_PROBE ? contact : DFG_CONTACT_UNKNOWN);
}

/* Silent clusters hold their sockets longest, so they count against no namespace, and get only as
 * many as their last ping took. */
static struct dfg_task *open_task(struct dfg_pool *pool, enum dfg_work kind,
                                  const struct dfg_served_cluster *cluster)
{
    size_t needed = kind == DFG_WORK_PROBE ? cluster->sockets_to_probe : cluster->sockets_to_sweep;

    if (kind == DFG_WORK_WRITE_STATUS)
        return dfg_task_open(pool, NULL, 1);
    if (kind != DFG_WORK_RESCUE && cluster->contact == DFG_CONTACT_SILENT)
        return dfg_task_open(pool, kind == DFG_WORK_RUN ? "silent runs" : "silent probes", needed);
    return dfg_task_open(pool, cluster->namespace_name, needed > DFG_USUAL_SOCKETS ? needed : 0);
}

static void brief(struct dfg_worker *worker, const struct dfg_object *object)
{
    const struct dfg_served_cluster *cluster = worker->cluster;

    dfg_format(worker->name, sizeof(worker->name), "%s", object ? object->ref.name : cluster->name);
    dfg_format(worker->uid, sizeof(worker->uid), "%s", object ? object->ref.uid : "");
    dfg_format(worker->label, sizeof(worker->label), "%s/%s", cluster->namespace_name,
               worker->name);
    worker->ref = (struct dfg_ref){ object ? object->ref.of : &dfg_clusters,
                                    cluster->namespace_name, worker->name, worker->uid };
    worker->generation = object ? object->generation : 0;
    worker->unwritten = object ? object->attempts.unwritten : NULL;
    worker->patient = worker->kind == DFG_WORK_RUN ? cluster->contact != DFG_CONTACT_UNKNOWN
                                                   : cluster->contact == DFG_CONTACT_SILENT;
    set_options(worker);
    if (!worker->api.login)
        dfg_api_init(&worker->api, worker->shared->login, &worker->options.caller,
                     worker->options.connection.dial_timeout);
}

static bool is_sweep(enum dfg_work kind)
{
    return kind == DFG_WORK_RUN || kind == DFG_WORK_RESCUE;
}

bool dfg_workers_start(struct dfg_workers *workers, enum dfg_work kind,
                       struct dfg_served_cluster *cluster, struct dfg_object *object,
                       void (*work)(void *worker))
{
    bool is_retry = object && object->retry.failures > 0;
    enum dfg_worker_pool pool = pool_for(workers, kind, cluster->contact, is_retry);
    struct dfg_worker *worker = workers->each;

    if (pool == DFG_NO_WORKER || (is_sweep(kind) && cluster->sweeping))
        return false;

    struct dfg_task *task = open_task(workers->shared->pool, kind, cluster);
    workers->lack_sockets |= !task;
    if (!task)
        return false;
    while (worker->kind != DFG_WORK_NONE)
        worker++;
    worker->kind = kind;
    worker->has_job = pool == DFG_JOB_WORKER;
    worker->shared = workers->shared;
    worker->cluster = cluster;
    worker->task = task;
    worker->is_retry = is_retry;
    brief(worker, object);
    if (!dfg_task_start(task, &worker->options.caller, work, worker)) {
        dfg_task_close(task);
        worker->kind = DFG_WORK_NONE;
        worker->unwritten = NULL;
        return false;
    }
    cluster->workers++;
    cluster->sweeping |= is_sweep(kind);
    cluster->probing |= kind == DFG_WORK_PROBE;
    if (object) {
        object->attempts.unwritten = NULL;
        object->attempts.with_worker = kind != DFG_WORK_RESCUE;
    }
    return true;
}

static void note_needs(const struct dfg_worker *worker, struct dfg_task_needs needs)
{
    struct dfg_served_cluster *cluster = worker->cluster;
    size_t *sockets =
        worker->kind == DFG_WORK_PROBE ? &cluster->sockets_to_probe : &cluster->sockets_to_sweep;

    /* A ping that was answered says nothing of what the sweep needs. */
    if (worker->contact != DFG_CONTACT_ANSWERED)
        *sockets = needs.sockets;
    if (is_sweep(worker->kind) || cluster->contact != DFG_CONTACT_ANSWERED)
        cluster->contact = worker->contact;
}

enum dfg_work dfg_worker_join(struct dfg_worker *worker)
{
    enum dfg_work kind = worker->kind;

    if (kind != DFG_WORK_WRITE_STATUS)
        note_needs(worker, dfg_task_needs(worker->task));
    dfg_task_close(worker->task);
    worker->cluster->workers--;
    worker->cluster->sweeping &= !is_sweep(kind);
    worker->cluster->probing &= kind != DFG_WORK_PROBE;
    worker->kind = DFG_WORK_NONE;
    return kind;
}

void dfg_worker_clear(struct dfg_worker *worker)
{
    cJSON_Delete(worker->object);
    cJSON_Delete(worker->unwritten);
    defrag_report_free(worker->report);
    worker->object = worker->unwritten = NULL;
    worker->report = NULL;
    worker->result = (struct defrag_error){ 0 };
    worker->contact = DFG_CONTACT_UNKNOWN;
    worker->gone = worker->postponed = false;
}

void dfg_worker_apply_spec(struct dfg_worker *worker, const struct dfg_spec *spec)
{
    dfg_spec_apply(&worker->options.sweep, spec,
                   dfg_option_source(&worker->options, "deadline") != DFG_DEFAULT);
}

bool dfg_worker_fetch(struct dfg_worker *worker)
{
    enum dfg_answer answer =
        dfg_api_get(&worker->object, &worker->api, &worker->ref, &worker->result);

    if (answer != DFG_API_OK && answer != DFG_API_ABSENT)
        return false;
    worker->result = (struct defrag_error){ 0 };
    worker->gone =
        answer == DFG_API_ABSENT || !dfg_has_string(worker->object, "metadata.uid", worker->uid);
    return !worker->gone && dfg_keeper_of(worker->object) == DFG_OURS;
}

bool dfg_worker_connect(struct dfg_target *out, struct dfg_worker *worker,
                        enum defrag_command command)
{
    struct defrag_options *options = &worker->options;
    struct defrag_error err;
    enum defrag_code rc = DEFRAG_OK;

    memset(out, 0, sizeof(*out));
    if (uses_flags(worker)) {
        rc = dfg_connection_from_options(&out->connection, options, &err);
        /* Its files were good when we started, so they have become unreadable. */
        out->reason = rc == DEFRAG_ENOMEM ? DFG_OUT_OF_MEMORY : DFG_ACCESS_DENIED;
        if (rc == DEFRAG_OK)
            rc = dfg_srv_discover(&out->reason, &out->connection, &options->connection,
                                  &options->caller, &err);
    } else {
        rc = dfg_target_find(out, &options->sweep.quota, &worker->api, &options->kube,
                             options->controller.cozystack, &err);
    }
    if (rc != DEFRAG_OK && out->reason == DFG_NO_REASON)
        return false;
    worker->report = dfg_report_new(command, options, dfg_now());
    if (!worker->report)
        dfg_fail_memory(&worker->result);
    else if (rc != DEFRAG_OK)
        dfg_report_end(worker->report, out->reason, &err, dfg_now());
    return worker->report && rc == DEFRAG_OK;
}

bool dfg_worker_ping(struct dfg_worker *worker, const struct dfg_connection *connection)
{
    struct dfg_world *world =
        dfg_client_new(connection, &worker->options.connection, &worker->options.caller);
    struct defrag_error err;
    /* Without memory for a client, it is the sweep that reports the failure. */
    bool answered =
        !world || dfg_ping(world, connection, worker->options.connection.command_timeout,
                           worker->options.caller.cancel, worker->patient, &err);

    dfg_client_free(world);
    if (!dfg_worker_check_sockets(worker)) {
        worker->contact = worker->patient ? DFG_CONTACT_SILENT : DFG_CONTACT_UNKNOWN;
        return false;
    }
    if (!answered) {
        worker->contact = DFG_CONTACT_SILENT;
        worker->postponed = !worker->patient;
        dfg_report_end(worker->report, DFG_UNREACHABLE_CLUSTER, &err, dfg_now());
    } else if (worker->kind == DFG_WORK_RUN && !worker->has_job) {
        worker->contact = DFG_CONTACT_ANSWERED;
        worker->postponed = true;
    }
    return answered && !worker->postponed;
}

bool dfg_worker_check_sockets(struct dfg_worker *worker)
{
    struct dfg_task_needs needs = dfg_task_needs(worker->task);

    if (!needs.ran_short)
        return true;
    worker->postponed = !needs.hopeless;
    dfg_report_lack_of_files(worker->report, DEFRAG_EDEFERRED);
    return false;
}

void dfg_worker_count_run(const struct dfg_worker *worker)
{
    dfg_served_count_run(&worker->shared->served, worker->cluster, worker->report);
}

void dfg_worker_probe(void *context)
{
    struct dfg_worker *worker = context;
    struct dfg_target target;

    if (dfg_worker_connect(&target, worker, DEFRAG_STATUS) &&
        dfg_worker_ping(worker, &target.connection)) {
        dfg_read_state(worker->report, &worker->options, &target.connection);
        dfg_worker_check_sockets(worker);
    }
    dfg_target_release(&target);
}
