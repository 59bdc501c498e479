#include "kube/controller/worker.h"

#include "etcd/client.h"
#include "etcd/ping.h"
#include "etcd/srv.h"
#include "kube/controller/follow_policy.h"
#include "kube/resources/events.h"
#include "kube/resources/record.h"
#include "options/table.h"
#include "sweep/sweep.h"

#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>

#define MAX_LABEL_VALUE 63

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

static void set_options(struct dfg_worker *worker)
{
    struct defrag_options *options = &worker->options;

    *options = worker->shared->options;
    options->caller.object = worker->label;
    options->kube.namespace_name = worker->namespace_name;
    options->kube.cluster_name = worker->cluster;
    if (worker->kind != DFG_WORK_RESCUE)
        options->sweep.wait = 0;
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
        set_as_flag(options, "before-member", NULL);
        set_as_flag(options, "after-member", NULL);
    }
    set_as_flag(options, "kubeconfig", NULL);
    set_as_flag(options, "context", NULL);
    set_as_flag(options, "namespace", worker->namespace_name);
    set_as_flag(options, "cluster-name", worker->cluster);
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
        out->reason = DFG_ACCESS_DENIED; /* Its files were good when we started. */
        rc = dfg_connection_from_options(&out->connection, options, &err);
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

static void probe(struct dfg_worker *worker)
{
    struct dfg_target target;

    /* It would repeat the same warnings every minute. */
    if (!worker->options.caller.verbose)
        worker->options.caller.observer = NULL;
    if (dfg_worker_connect(&target, worker, DEFRAG_STATUS) &&
        dfg_worker_ping(worker, &target.connection))
        dfg_read_state(worker->report, &worker->options, &target.connection);
    dfg_target_release(&target);
}

cJSON *dfg_run_of_policy(const cJSON *policy)
{
    const char *name = dfg_get_string(policy, "metadata.name");
    cJSON *run = dfg_resource_new(DFG_RUN_KIND);

    dfg_put_string(run, "metadata.namespace", dfg_get_string(policy, "metadata.namespace"));
    /* With the policy's labels, the run matches whichever -l the policy matched. */
    dfg_put_copy(run, "metadata.labels", dfg_get(policy, "metadata.labels"));
    if (strlen(name) <= MAX_LABEL_VALUE)
        dfg_put_key(run, "metadata.labels", DFG_POLICY_LABEL, cJSON_CreateString(name));
    dfg_resource_add_owner(run, DFG_POLICY_KIND, name, dfg_get_string(policy, "metadata.uid"));
    dfg_template_put(run, policy);
    return run;
}

static bool may_rescue(void *context, const struct defrag_report *report)
{
    struct dfg_worker *worker = context;

    return dfg_cluster_nospace(&report->cluster) &&
           dfg_lease_standing(&worker->shared->lease) != DFG_STANDBY;
}

static void record_rescue(struct dfg_worker *worker)
{
    cJSON *run = dfg_run_of_policy(worker->object);
    struct defrag_error err;

    dfg_put_string(run, "metadata.name", dfg_fresh_name(worker->name).text);
    if (dfg_record_write(&worker->api, run, "rescue", worker->report, worker->options.sweep.wait,
                         &err) != DEFRAG_OK)
        dfg_emit(&worker->options.caller, DEFRAG_EVENT_WARNING, NULL,
                 "the sweep was not recorded: %s", err.message);
}

static void rescue(struct dfg_worker *worker)
{
    struct dfg_sweep_hooks hooks = { .context = worker, .may_go_on = may_rescue };
    struct dfg_target target;
    struct dfg_spec spec;

    if (!dfg_worker_fetch(worker) ||
        dfg_get_integer(worker->object, "metadata.generation") != worker->generation ||
        dfg_spec_read(&spec, worker->object, true, NULL, &worker->result) != DEFRAG_OK)
        return;
    dfg_spec_apply(&worker->options.sweep, &spec,
                   dfg_option_source(&worker->options, "deadline") != DFG_DEFAULT);
    dfg_emit(&worker->options.caller, DEFRAG_EVENT_STEP, NULL,
             "%s is under NOSPACE and no run can be created: sweeping first", worker->cluster);
    if (dfg_worker_connect(&target, worker, DEFRAG_RUN))
        dfg_sweep(worker->report, &worker->options, &target.connection, &hooks);
    dfg_target_release(&target);
    if (!worker->report || (worker->report->result.code == DEFRAG_ECANCELLED &&
                            dfg_report_count(worker->report, DEFRAG_DEFRAGMENTED) == 0))
        return;
    worker->result = worker->report->result;
    dfg_emit_error(&worker->options.caller,
                   worker->result.code ? DEFRAG_EVENT_WARNING : DEFRAG_EVENT_STEP, &worker->result);
    dfg_worker_count_run(worker);
    record_rescue(worker);
}

static void *work(void *context)
{
    struct dfg_worker *worker = context;

    if (worker->kind == DFG_WORK_RUN || worker->kind == DFG_WORK_WRITE_STATUS)
        dfg_reconcile_run(worker);
    else if (worker->kind == DFG_WORK_PROBE)
        probe(worker);
    else
        rescue(worker);
    atomic_store(&worker->done, true);
    eventfd_write(worker->shared->bell, 1);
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
    set_options(worker);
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
