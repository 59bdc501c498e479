/* The steps that all of a worker's jobs share: options, fetching, connecting and pinging. */
#include "kube/controller/worker.h"

#include "etcd/client.h"
#include "etcd/ping.h"
#include "etcd/srv.h"
#include "options/table.h"
#include "report/suggest.h"

#include <string.h>

static bool uses_flags(const struct dfg_worker *worker)
{
    const struct defrag_options *options = &worker->shared->options;

    /* In any other namespace, a tenant could have our credentials used by naming the cluster. */
    return options->kube.cluster_name && strcmp(options->kube.cluster_name, worker->cluster) == 0 &&
           strcmp(options->kube.namespace_name, worker->namespace_name) == 0;
}

static void set_as_flag(struct defrag_options *options, const char *name, char *value)
{
    ptrdiff_t index = dfg_option_find(name) - dfg_option_table;

    options->given[index] = value;
    options->source[index] = value ? DFG_FROM_FLAG : DFG_DEFAULT;
}

void dfg_worker_set_options(struct dfg_worker *worker)
{
    struct defrag_options *options = &worker->options;

    *options = worker->shared->options;
    options->caller.object = worker->label;
    options->kube.namespace_name = worker->namespace_name;
    options->kube.cluster_name = worker->cluster;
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
    set_as_flag(options, "namespace", worker->namespace_name);
    set_as_flag(options, "cluster-name", worker->cluster);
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
    if (!answered) {
        worker->contact = DFG_CONTACT_SILENT;
        worker->postponed = !worker->patient;
        dfg_report_end(worker->report, DFG_UNREACHABLE_CLUSTER, &err, dfg_now());
    } else if (worker->kind == DFG_WORK_RUN && worker->pool != DFG_JOB_WORKER) {
        worker->contact = DFG_CONTACT_ANSWERED;
        worker->postponed = true;
    }
    return answered && !worker->postponed;
}

void dfg_worker_count_run(const struct dfg_worker *worker)
{
    if (worker->shared->metrics)
        dfg_metrics_record(worker->shared->metrics, worker->namespace_name, worker->cluster,
                           worker->report);
}
