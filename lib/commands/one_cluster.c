/* status, plan and run: a sweep, with what comes before and after it. */
#include "etcd/download.h"
#include "etcd/presets.h"
#include "etcd/srv.h"
#include "http/http.h"
#include "report/metrics.h"
#include "report/suggest.h"
#include "report/warnings.h"
#include "resources/find_cluster.h"
#include "resources/manifest.h"
#include "resources/record.h"
#include "resources/retention.h"
#include "resources/rollout.h"
#include "resources/saved_plan.h"
#include "resources/schema.h"
#include "sweep/hooks.h"
#include "sweep/sweep.h"

#include <stdlib.h>
#include <string.h>

/* An EtcdDefrag must have a name and a cluster. */
#define UNNAMED "etcd"

struct command {
    enum defrag_command kind;
    const struct defrag_options *given;
    struct defrag_options options; /* The caller's, with what the manifest adds. */
    struct dfg_manifest manifest;
    struct dfg_login *login; /* NULL unless Kubernetes is needed. */
    struct dfg_api api;
    struct dfg_target target;
    struct dfg_name record_name; /* Empty unless the run is to be recorded. */
    int64_t record_wait_ms;      /* How long to retry writing the record. */
};

static bool sweeps(const struct command *command)
{
    return command->kind == DEFRAG_PLAN || command->kind == DEFRAG_RUN;
}

static bool was_given(const struct command *command, const char *name)
{
    return dfg_option_source(command->given, name) != DFG_DEFAULT;
}

/* --min-available, --compaction and --ttl take precedence over the spec. */
static void apply_spec(struct command *command, const struct dfg_spec *spec)
{
    struct defrag_options *options = &command->options;

    options->kube.cluster_name = spec->cluster;
    dfg_spec_apply(&options->sweep, spec, was_given(command, "deadline"));
    if (was_given(command, "min-available"))
        options->sweep.min_available = command->given->sweep.min_available;
    if (was_given(command, "compaction"))
        options->sweep.compaction = command->given->sweep.compaction;
    if (options->command.ttl == DFG_UNKNOWN && spec->ttl_seconds != DFG_UNKNOWN)
        options->command.ttl = spec->ttl_seconds * DFG_SECOND;
}

static enum defrag_code read_manifest(struct command *command, struct defrag_error *err)
{
    struct defrag_options *options = &command->options;
    struct dfg_manifest *manifest = &command->manifest;

    if (dfg_manifest_read(manifest, options->command.filename, options->kube.cluster_name, err) !=
        DEFRAG_OK)
        return err->code;
    if (manifest->spec.is_policy && command->kind != DEFRAG_PLAN) {
        dfg_fail(err, DEFRAG_EINVAL, "run takes an EtcdDefrag, not an EtcdDefragPolicy");
        return dfg_hint(err, "Try a policy with plan -f. Once applied, reconcile carries it out.");
    }

    const char *own = dfg_get_string(manifest->object, "metadata.namespace");
    if (*own && options->kube.namespace_name && strcmp(own, options->kube.namespace_name) != 0)
        return dfg_fail(err, DEFRAG_EINVAL, "the manifest is in namespace %s, but -n says %s", own,
                        options->kube.namespace_name);
    if (*own)
        options->kube.namespace_name = own;
    if (dfg_saved_plan_check(manifest->object, &manifest->spec, options, err) != DEFRAG_OK)
        return err->code;
    if (manifest->spec.is_policy)
        options->command.advice = DFG_ADVICE_FIELDS;
    apply_spec(command, &manifest->spec);
    return DEFRAG_OK;
}

static bool will_record(const struct command *command)
{
    return command->kind == DEFRAG_RUN && command->options.command.record;
}

static bool finds_by_name(const struct command *command)
{
    return command->options.kube.cluster_name && !dfg_options_name_a_cluster(&command->options);
}

static bool reads_file(const struct command *command)
{
    return command->kind == DEFRAG_STATUS && command->options.command.offline;
}

/* A policy that has only a schedule can be judged with no cluster at hand. */
static bool needs_cluster(const struct command *command)
{
    const struct dfg_spec *spec = &command->manifest.spec;

    return !spec->is_policy || dfg_policy_has_when(&spec->policy) || !finds_by_name(command) ||
           was_given(command, "cluster-name");
}

/* Only the operator knows whether the name means this machine's cluster, so we do not assume it. */
static void suggest_preset(struct defrag_error *err, const struct command *command)
{
    struct dfg_preset preset;
    struct defrag_error ambiguous;

    if (command->kind == DEFRAG_HOLD)
        return;
    if (dfg_preset_find(&preset, NULL, command->options.connection.host_root, &ambiguous) !=
        DEFRAG_OK) {
        dfg_hint(err, "Also, %s. %s", ambiguous.message, ambiguous.hint);
    } else if (preset.name) {
        dfg_hint(err, "If %s is the etcd of this machine, which has the files of %s:",
                 command->options.kube.cluster_name, preset.name);
        dfg_suggest(err, command->given, "%s%s --preset=%s",
                    command->kind == DEFRAG_RUN    ? "run"
                    : command->kind == DEFRAG_PLAN ? "plan"
                                                   : "status",
                    will_record(command) ? " --record" : "", preset.name);
    }
}

static enum defrag_code log_in(struct command *command, struct defrag_error *err)
{
    struct defrag_options *options = &command->options;

    if (dfg_login_new(&command->login, &options->kube, err) != DEFRAG_OK) {
        if (finds_by_name(command)) {
            dfg_hint(err, "To reach %s without Kubernetes, add --endpoints or --preset.",
                     options->kube.cluster_name);
            suggest_preset(err, command);
        }
        return err->code;
    }
    options->kube.namespace_name = command->login->config.namespace_name;
    dfg_api_init(&command->api, command->login, &options->caller, options->connection.dial_timeout);
    return DEFRAG_OK;
}

/* Reads and checks all input. Nothing is dialled yet. */
static enum defrag_code prepare(struct command *command, struct defrag_error *err)
{
    const struct defrag_options *options = &command->options;

    if (dfg_options_check(options, command->kind, err) || dfg_libcurl_start(err) ||
        (options->command.filename && sweeps(command) && read_manifest(command, err)))
        return err->code;
    if (will_record(command) &&
        (!options->kube.cluster_name || strlen(options->kube.cluster_name) > 253)) {
        dfg_fail(err, DEFRAG_EINVAL, "--record needs --cluster-name, of up to 253 characters");
        return dfg_hint(err, "It tells this cluster's records from those of others.");
    }
    if (command->kind == DEFRAG_RUN && options->command.metrics_file &&
        dfg_metrics_check_file(options->command.metrics_file, err))
        return err->code;
    if (sweeps(command) && dfg_hook_commands_check(&options->sweep.hooks, err))
        return err->code;
    if (sweeps(command) && options->sweep.snapshot &&
        dfg_snapshot_check_target(options->sweep.snapshot, err))
        return err->code;
    if (reads_file(command) || !needs_cluster(command))
        return DEFRAG_OK;
    if (!finds_by_name(command) &&
        dfg_connection_from_options(&command->target.connection, options, err))
        return err->code;
    return will_record(command) || finds_by_name(command) ? log_in(command, err) : DEFRAG_OK;
}

/* The EtcdDefrag that stands for this command, with its metadata, cluster and limits. */
static cJSON *new_run_object(const struct command *command, const struct defrag_report *report)
{
    const struct defrag_options *options = &command->options;
    const char *name = dfg_get_string(command->manifest.object, "metadata.name");
    cJSON *run = dfg_resource_new(DFG_RUN_KIND);
    char cluster[254];

    dfg_format(cluster, sizeof(cluster), "%s",
               options->kube.cluster_name ? options->kube.cluster_name : UNNAMED);
    if (*command->record_name.text)
        name = command->record_name.text;
    if (!dfg_is_object_name(name))
        name = dfg_is_object_name(cluster) ? cluster : UNNAMED;
    dfg_put_string(run, "metadata.name", name);
    if (options->kube.namespace_name && dfg_is_object_name(options->kube.namespace_name))
        dfg_put_string(run, "metadata.namespace", options->kube.namespace_name);
    dfg_put_string(run, "spec.clusterRef.name", cluster);
    if (options->command.ttl != DFG_UNKNOWN)
        dfg_put_integer(run, "spec.ttlSecondsAfterFinished", options->command.ttl / DFG_SECOND);
    dfg_saved_plan_put(run, report, options, command->manifest.spec.limits.deadline > 0);
    return run;
}

/* Keeps that object for defrag_report_render(). False when out of memory. */
static bool save_run_object(struct defrag_report *report, const struct command *command)
{
    cJSON *run = new_run_object(command, report);
    char *text = cJSON_PrintUnformatted(run);

    cJSON_Delete(run);
    if (text) {
        free(report->resource);
        report->resource = text;
    }
    return text != NULL;
}

static void warn_of_input(const struct command *command, struct defrag_report *report)
{
    const struct defrag_options *options = &command->options;

    /* They may have been left in the shell from work on another cluster. */
    if (options->kube.cluster_name && dfg_options_cluster_source(options) == DFG_FROM_ETCDCTL)
        dfg_report_warn(report, &options->caller,
                        "taking %s to be the cluster that the ETCDCTL_ variables lead to; unset "
                        "them to look that name up in Kubernetes",
                        options->kube.cluster_name);
    if (command->manifest.object)
        dfg_saved_plan_warn(report, &command->manifest.spec, command->given);
}

/* Looks up the endpoints in Kubernetes or DNS. Sets target.reason on failure. */
static enum defrag_code find_cluster(struct command *command, struct defrag_error *err)
{
    struct defrag_options *options = &command->options;
    struct dfg_target *target = &command->target;

    if (finds_by_name(command) &&
        dfg_target_find(target, &options->sweep.quota, &command->api, &options->kube, true, err)) {
        suggest_preset(err, command);
        /* Nothing was done, so the record gets one try. In an incident the advice must not wait. */
        command->record_wait_ms = 0;
        return err->code;
    }
    return dfg_srv_discover(&target->reason, &target->connection, &options->connection,
                            &options->caller, err);
}

/* Returns false, and ends the report, if there is to be no sweep. */
static bool before_sweep(struct command *command, struct defrag_report *report)
{
    struct defrag_error err = { 0 };

    warn_of_input(command, report);
    if (reads_file(command))
        dfg_status_offline(report, &command->options);
    else if (!needs_cluster(command))
        dfg_report_end(report, DFG_PLANNED, &err, dfg_now());
    else if (find_cluster(command, &err) != DEFRAG_OK)
        dfg_report_end(report, command->target.reason, &err, dfg_now());
    else
        return true;
    return false;
}

static bool is_rolling_out(void *context, const struct defrag_report *report,
                           struct defrag_error *why)
{
    struct command *command = context;

    return dfg_rollout_check(&command->api, command->options.kube.namespace_name,
                             command->target.statefulset, &report->cluster, why) != DEFRAG_OK;
}

static void sweep_target(struct command *command, struct defrag_report *report)
{
    struct dfg_sweep_hooks hooks = { .context = command };
    struct defrag_error why;

    if (*command->target.statefulset)
        hooks.must_wait = is_rolling_out;
    dfg_sweep(report, &command->options, &command->target.connection, &hooks);
    if (command->kind == DEFRAG_STATUS)
        dfg_status_if_stopped(report, &command->options, &command->target.connection);
    if (command->kind != DEFRAG_RUN && is_rolling_out(command, report, &why))
        dfg_report_warn(report, &command->options.caller, "a run would wait: %s", why.message);
}

static struct dfg_record_history history_of(const struct command *command)
{
    const struct dfg_command_settings *settings = &command->options.command;
    struct dfg_record_history history = {
        .namespace_name = command->options.kube.namespace_name,
        .cluster = command->options.kube.cluster_name,
        .newest = command->record_name.text,
        .ttl = settings->ttl == DFG_UNKNOWN ? DFG_UNKNOWN : settings->ttl / DFG_SECOND,
        .limit = settings->history_limit > 1 ? (size_t)settings->history_limit : 1,
    };

    /* As with a policy, a TTL replaces the default limit. */
    if (settings->ttl != DFG_UNKNOWN && !was_given(command, "history-limit"))
        history.limit = SIZE_MAX;
    return history;
}

static enum defrag_code write_record(struct command *command, struct defrag_report *report,
                                     struct defrag_error *err)
{
    struct dfg_record_history history = history_of(command);
    cJSON *run = new_run_object(command, report);

    dfg_resource_put_spec(run, report);
    dfg_target_adopt(run, &command->target);
    if (dfg_record_write(&command->api, run, "true", report, command->record_wait_ms, err) !=
        DEFRAG_OK)
        return err->code;
    if (dfg_record_prune(&command->api, &history, err))
        dfg_report_warn(report, &command->options.caller, "old records were not deleted: %s%s%s",
                        err->message, *err->hint ? ". " : "", err->hint);
    return DEFRAG_OK;
}

/* Fails a command that had succeeded, and otherwise only warns. report->result is not changed. */
static void report_not_stored(struct defrag_error *outcome, struct defrag_report *report,
                              const struct defrag_options *options, const char *what,
                              const struct defrag_error *cause)
{
    if (outcome->code != DEFRAG_OK) {
        dfg_report_warn(report, &options->caller, "%s: %s%s%.*s", what, cause->message,
                        *cause->hint ? ". " : "", (int)strcspn(cause->hint, "\n"), cause->hint);
        return;
    }
    dfg_fail(outcome, DEFRAG_EFAILED, "%s: %s", what, cause->message);
    memcpy(outcome->hint, cause->hint, sizeof(outcome->hint));
}

/* Completes the report, and stores it in the metrics file and as a record. */
static void after_sweep(struct command *command, struct defrag_report *report,
                        struct defrag_error *outcome)
{
    const struct defrag_options *options = &command->options;
    struct defrag_error err;

    if (command->manifest.object)
        dfg_saved_plan_advise(report, &command->manifest.spec);
    if (command->manifest.spec.is_policy)
        dfg_preview_policy(report, &command->manifest);
    else if (!save_run_object(report, command)) /* Now with the local member and revision. */
        dfg_report_warn(report, &options->caller,
                        "out of memory: the printed spec lacks some limits");
    *outcome = report->result;
    if (command->kind == DEFRAG_RUN && options->command.metrics_file &&
        dfg_metrics_write_file(options->command.metrics_file, options->kube.cluster_name, report,
                               &err))
        report_not_stored(outcome, report, options, "the metrics were not written", &err);
    if (will_record(command) && write_record(command, report, &err))
        report_not_stored(outcome, report, options, "the run was not recorded", &err);
}

static void sweep(struct command *command, struct defrag_report *report,
                  struct defrag_error *outcome)
{
    if (before_sweep(command, report))
        sweep_target(command, report);
    after_sweep(command, report, outcome);
}

static struct defrag_report *start_report(struct command *command, bool prepared)
{
    struct defrag_report *report = dfg_report_new(command->kind, &command->options, dfg_now());

    if (prepared && will_record(command))
        command->record_name = dfg_fresh_name(command->options.kube.cluster_name);
    if (report && !save_run_object(report, command)) {
        defrag_report_free(report);
        report = NULL;
    }
    return report;
}

/* Ending a report words its result for the reader. */
static void refuse(struct defrag_report *report, struct defrag_error *err)
{
    dfg_report_end(report, DFG_INVALID_INPUT, err, dfg_now());
    *err = report->result;
}

static enum defrag_code run_command(struct defrag_report **report, enum defrag_command kind,
                                    const struct defrag_options *options, struct defrag_error *err)
{
    struct command *command = calloc(1, sizeof(*command));

    *report = NULL;
    if (!command)
        return dfg_fail_memory(err);
    command->kind = kind;
    command->given = options;
    command->options = *options;
    command->record_wait_ms = options->sweep.wait;

    bool prepared = prepare(command, err) == DEFRAG_OK;
    *report = start_report(command, prepared);
    if (*report)
        dfg_warn_of_ignored_variables(*report, options);
    if (!*report)
        dfg_fail_memory(err);
    else if (!prepared)
        refuse(*report, err);
    else
        sweep(command, *report, err);
    dfg_target_release(&command->target);
    dfg_api_release(&command->api);
    dfg_login_free(command->login);
    dfg_manifest_release(&command->manifest);
    free(command);
    return err->code;
}

enum defrag_code defrag_status(struct defrag_report **report, const struct defrag_options *options,
                               struct defrag_error *err)
{
    return run_command(report, DEFRAG_STATUS, options, err);
}

enum defrag_code defrag_plan(struct defrag_report **report, const struct defrag_options *options,
                             struct defrag_error *err)
{
    return run_command(report, DEFRAG_PLAN, options, err);
}

enum defrag_code defrag_run(struct defrag_report **report, const struct defrag_options *options,
                            struct defrag_error *err)
{
    return run_command(report, DEFRAG_RUN, options, err);
}

enum defrag_code defrag_hold(struct defrag_report **report, const struct defrag_options *options,
                             struct defrag_error *err)
{
    return run_command(report, DEFRAG_HOLD, options, err);
}
