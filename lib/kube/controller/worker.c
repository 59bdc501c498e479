#include "kube/controller/worker.h"

#include "etcd/client.h"
#include "etcd/ping.h"
#include "kube/controller/follow_policy.h"
#include "kube/resources/events.h"
#include "kube/resources/record.h"
#include "options/table.h"
#include "sweep/sweep.h"

#include <float.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>

#define MAX_LABEL_VALUE 63

static bool uses_flags(const struct dfg_task *task)
{
    const struct defrag_options *options = &task->shared->options;

    /* In any other namespace, a tenant could have our credentials used by naming the cluster. */
    return options->cluster_name && strcmp(options->cluster_name, task->cluster) == 0 &&
           strcmp(options->namespace_name, task->namespace_name) == 0;
}

static void set_as_flag(struct defrag_options *options, const char *name, char *value)
{
    ptrdiff_t index = dfg_option_find(name) - dfg_option_table;

    options->given[index] = value;
    options->source[index] = value ? DFG_FROM_FLAG : DFG_DEFAULT;
}

static void set_options(struct dfg_task *task)
{
    struct defrag_options *options = &task->options;

    *options = task->shared->options;
    options->object = task->label;
    options->namespace_name = task->namespace_name;
    options->cluster_name = task->cluster;
    if (task->kind != DFG_RESCUE)
        options->wait = 0;
    /* reconcile refuses these as flags, but a variable could still set them. */
    options->filename = options->members = NULL;
    options->local = options->prefixes = options->compaction = false;
    options->rule = (struct dfg_rule){ 0 };

    /* The commands in hints are read by the object's owner, and must lead to that cluster. */
    for (size_t i = 0; i < dfg_option_count && !uses_flags(task); i++)
        if (dfg_option_table[i].traits & DFG_TRAIT_CLUSTER)
            set_as_flag(options, dfg_option_table[i].info.name, NULL);
    set_as_flag(options, "kubeconfig", NULL);
    set_as_flag(options, "context", NULL);
    set_as_flag(options, "namespace", task->namespace_name);
    set_as_flag(options, "cluster-name", task->cluster);
}

bool dfg_task_fetch(struct dfg_task *task)
{
    enum dfg_answer answer = dfg_api_get(&task->object, &task->api, &task->ref, &task->result);

    if (answer != DFG_API_OK && answer != DFG_API_ABSENT)
        return false;
    task->result = (struct defrag_error){ 0 };
    task->gone =
        answer == DFG_API_ABSENT || !dfg_has_string(task->object, "metadata.uid", task->uid);
    return !task->gone && dfg_keeper_of(task->object) == DFG_OURS;
}

bool dfg_task_connect(struct dfg_target *out, struct dfg_task *task, enum defrag_command command)
{
    struct defrag_options *options = &task->options;
    struct defrag_error err;
    enum defrag_code rc = DEFRAG_OK;

    memset(out, 0, sizeof(*out));
    if (uses_flags(task)) {
        out->reason = DFG_ACCESS_DENIED; /* Its files were good when we started. */
        rc = dfg_connection_from_options(&out->connection, options, &err);
    } else {
        rc = dfg_target_find(out, &task->api, options, options->cozystack, &err);
    }
    if (rc != DEFRAG_OK && out->reason == DFG_NO_REASON)
        return false;
    task->report = dfg_report_new(command, options, dfg_now());
    if (!task->report)
        dfg_fail_memory(&task->result);
    else if (rc != DEFRAG_OK)
        dfg_report_end(task->report, out->reason, &err, dfg_now());
    return task->report && rc == DEFRAG_OK;
}

bool dfg_task_ping(struct dfg_task *task, const struct dfg_connection *connection)
{
    struct dfg_world *world = dfg_client_new(connection, &task->options);
    struct defrag_error err;
    /* Without memory for a client, it is the sweep that reports the failure. */
    bool answered = !world || dfg_ping(world, connection, &task->options, task->patient, &err);

    dfg_client_free(world);
    if (!answered) {
        task->contact = DFG_CONTACT_SILENT;
        task->postponed = !task->patient;
        dfg_report_end(task->report, DFG_UNREACHABLE_CLUSTER, &err, dfg_now());
    } else if (task->kind == DFG_ATTEMPT && task->worker != DFG_JOB_WORKER) {
        task->contact = DFG_CONTACT_ANSWERED;
        task->postponed = true;
    }
    return answered && !task->postponed;
}

void dfg_task_count(const struct dfg_task *task)
{
    if (task->shared->metrics)
        dfg_metrics_record(task->shared->metrics, task->namespace_name, task->cluster,
                           task->report);
}

static void look(struct dfg_task *task)
{
    struct dfg_target target;

    /* It would repeat the same warnings every minute. */
    if (!task->options.verbose)
        task->options.observer = NULL;
    /* With no member too full and nothing to disarm, a plan does not scan a full cluster's keys. */
    task->options.disalarm_threshold = DBL_MAX;
    task->options.auto_disalarm = false;
    task->options.sizes_only = true;
    if (dfg_task_connect(&target, task, DEFRAG_PLAN) && dfg_task_ping(task, &target.connection))
        dfg_sweep(task->report, &task->options, &target.connection, NULL);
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
    struct dfg_task *task = context;

    return dfg_cluster_nospace(&report->cluster) &&
           dfg_lease_standing(&task->shared->lease) != DFG_STANDBY;
}

static void record_rescue(struct dfg_task *task)
{
    cJSON *run = dfg_run_of_policy(task->object);
    struct defrag_error err;

    dfg_put_string(run, "metadata.name", dfg_fresh_name(task->name).text);
    if (dfg_record_write(&task->api, run, "rescue", task->report, &err) != DEFRAG_OK)
        dfg_emit(&task->options, DEFRAG_EVENT_WARNING, NULL, "the sweep was not recorded: %s",
                 err.message);
}

static void rescue(struct dfg_task *task)
{
    struct dfg_sweep_hooks hooks = { .context = task, .may_go_on = may_rescue };
    struct dfg_target target;
    struct dfg_spec spec;

    if (!dfg_task_fetch(task) ||
        dfg_get_integer(task->object, "metadata.generation") != task->generation ||
        dfg_spec_read(&spec, task->object, true, NULL, &task->result) != DEFRAG_OK)
        return;
    dfg_spec_apply(&task->options, &spec);
    dfg_emit(&task->options, DEFRAG_EVENT_STEP, NULL,
             "%s is under NOSPACE and no run can be created: sweeping first", task->cluster);
    if (dfg_task_connect(&target, task, DEFRAG_RUN))
        dfg_sweep(task->report, &task->options, &target.connection, &hooks);
    dfg_target_release(&target);
    if (!task->report || (task->report->result.code == DEFRAG_ECANCELLED &&
                          dfg_report_count(task->report, DFG_DEFRAGMENTED) == 0))
        return;
    task->result = task->report->result;
    dfg_tell(&task->options, task->result.code ? DEFRAG_EVENT_WARNING : DEFRAG_EVENT_STEP,
             &task->result);
    dfg_task_count(task);
    record_rescue(task);
}

static void *work(void *context)
{
    struct dfg_task *task = context;

    if (task->kind == DFG_ATTEMPT || task->kind == DFG_WRITE_UP)
        dfg_attempt_run(task);
    else if (task->kind == DFG_LOOK)
        look(task);
    else
        rescue(task);
    atomic_store(&task->done, true);
    eventfd_write(task->shared->bell, 1);
    return NULL;
}

bool dfg_task_start(struct dfg_task *task, enum dfg_task_kind kind, struct dfg_object *object,
                    struct dfg_shared *shared)
{
    snprintf(task->namespace_name, sizeof(task->namespace_name), "%s", object->ref.namespace_name);
    snprintf(task->name, sizeof(task->name), "%s", object->ref.name);
    snprintf(task->uid, sizeof(task->uid), "%s", object->ref.uid);
    snprintf(task->cluster, sizeof(task->cluster), "%s", object->cluster);
    dfg_format(task->label, sizeof(task->label), "%s/%s", task->namespace_name, task->name);
    task->ref = (struct dfg_ref){ object->ref.of, task->namespace_name, task->name, task->uid };
    task->kind = kind;
    task->shared = shared;
    task->generation = object->generation;
    task->is_retry = object->memo.failures > 0;
    task->unwritten = object->memo.unwritten;
    task->patient = object->memo.contact != DFG_CONTACT_UNKNOWN;
    task->contact = DFG_CONTACT_UNKNOWN;
    task->gone = task->postponed = false;
    task->result = (struct defrag_error){ 0 };
    atomic_store(&task->done, false);
    set_options(task);
    if (!task->api.login)
        dfg_api_init(&task->api, shared->login, &task->options);
    if (pthread_create(&task->thread, NULL, work, task) != 0) {
        task->kind = DFG_IDLE;
        task->unwritten = NULL;
        return false;
    }
    object->memo.unwritten = NULL;
    object->memo.in_task = true;
    return true;
}

void dfg_task_clear(struct dfg_task *task)
{
    if (task->kind != DFG_IDLE)
        pthread_join(task->thread, NULL);
    cJSON_Delete(task->object);
    cJSON_Delete(task->unwritten);
    defrag_report_free(task->report);
    task->object = task->unwritten = NULL;
    task->report = NULL;
    task->kind = DFG_IDLE;
}
