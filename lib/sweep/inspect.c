/* The commands that only read: status, on a cluster or on a file, and plan. */
#include "sweep/sweep.h"

#include "core/gate.h"
#include "core/turn.h"
#include "report/nospace.h"
#include "report/verdict.h"
#include "report/warnings.h"
#include "sweep/steps.h"
#include "sweep/survey.h"
#include "util/system.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* status: gathers what the verdict needs. */

/* The settings of the run that status suggests, which has the flags that a small cluster needs. */
static struct dfg_sweep_settings as_suggested(struct dfg_sweep_settings settings, bool blind)
{
    if (settings.min_available == DFG_UNKNOWN)
        settings.min_available = 0;
    settings.lock = !blind;
    settings.allow_unsafe_version = settings.auto_disalarm = true;
    settings.max_pause = DFG_UNKNOWN;
    settings.compaction = false;
    return settings;
}

void dfg_status_without_keys(struct dfg_state *state)
{
    const struct dfg_cluster *cluster = state->cluster;
    struct dfg_step blocked = dfg_check_alarms(cluster);
    struct dfg_dry_run dry_run;

    if (!blocked.obstacle)
        blocked = dfg_check_health(cluster, DFG_UNKNOWN);
    /* Under k0s only the local member can be reached, but a rescue can still go node by node. */
    bool unreached = blocked.obstacle == DFG_VOTER_UNHEALTHY && cluster->loopback_only &&
                     !state->settings->local;
    state->report->attention = dfg_find_quota_pressure(cluster).kind != DFG_QUOTA_FINE;
    if (dfg_cluster_full(cluster))
        state->report->filled_by = dfg_remedy_of(&state->advice).filling;
    if (blocked.obstacle && !(unreached && dfg_cluster_nospace(cluster))) {
        dfg_warn_of_members(&state->advice, cluster);
        dfg_conclude_unhealthy(&state->advice, blocked);
        return;
    }

    struct dfg_sweep_settings suggested = as_suggested(
        *state->settings, unreached || (state->settings->local && !dfg_sees_every_voter(cluster)));
    dfg_dry_run(&dry_run, cluster, &suggested);
    dfg_warn_of_members(&state->advice, dfg_cluster_to_warn_of(cluster, &dry_run));
    dfg_conclude_status(&state->advice, &dry_run);
}

/* A failed pass is the result if the user asked for it, and there is no worse news. */
static void report_failed_pass(struct dfg_state *state)
{
    struct defrag_report *report = state->report;
    const struct defrag_error *failure = &report->pass_failure;

    report->pass_interrupted = failure->code == DEFRAG_ECANCELLED;
    if (state->why->code == DEFRAG_OK && (report->lists_prefixes || report->pass_interrupted)) {
        dfg_fail(state->why, failure->code, "could not read the database: %s", failure->message);
        memcpy(state->why->hint, failure->hint, sizeof(failure->hint));
        report->reason = report->pass_interrupted ? DFG_CANCELLED : DFG_UNREACHABLE_CLUSTER;
    } else if (!state->advice.told_of_failed_pass) {
        dfg_report_warn(report, &state->caller, "could not read the database: %s",
                        failure->message);
    }
}

void dfg_status(struct dfg_state *state)
{
    bool failed =
        (state->report->lists_prefixes || dfg_wants_contents(state->cluster, state->settings)) &&
        !dfg_survey_contents(state);

    dfg_survey_history(state);
    dfg_status_without_keys(state);
    if (failed)
        report_failed_pass(state);
}

/* plan: makes a dry run, and shows its order and reasons on the members as they are. */

/* The report shows the members as they are, in the order and with the reasons of the dry run. */
static void adopt_records(struct dfg_cluster *cluster, const struct dfg_cluster *planned)
{
    for (size_t i = 0; i < cluster->count; i++) {
        struct dfg_record *record = &cluster->members[i].record;

        *record = planned->members[i].record;
        record->in_use_before = cluster->members[i].seen.in_use;
        record->size_after = DFG_UNKNOWN;
        if (record->outcome == DEFRAG_DEFRAGMENTED)
            record->outcome = DEFRAG_PENDING;
    }
}

void dfg_plan(struct dfg_state *state)
{
    struct dfg_dry_run dry_run;

    if (dfg_wants_contents(state->cluster, state->settings))
        dfg_survey_contents(state);
    dfg_survey_history(state);
    dfg_dry_run(&dry_run, state->cluster, state->settings);
    adopt_records(state->cluster, &dry_run.cluster);
    dfg_warn_of_sweep(&state->advice);
    dfg_warn_of_pauses(&state->advice);
    dfg_warn_of_members(&state->advice, dfg_cluster_to_warn_of(state->cluster, &dry_run));
    state->report->reason = DFG_CLUSTER_NOT_HEALTHY; /* If the rights cannot be checked. */
    if (!dfg_dry_run_has_work(&dry_run) || dfg_authorise(state) == DFG_NEXT)
        dfg_conclude_plan(&state->advice, &dry_run);
}

/* Reads a snapshot or a stopped member's folder into a report. */

struct reading {
    const struct dfg_caller *caller;
    int64_t started_at, shown_at;
};

static bool show_progress(void *context, int64_t done, int64_t total)
{
    struct reading *reading = context;
    const struct dfg_caller *caller = reading->caller;
    int64_t now = dfg_clock_ms();

    if (caller->observer && done > 0 && now - reading->shown_at >= DFG_TICK_MS) {
        char text[128];
        struct defrag_event event = { .kind = DEFRAG_EVENT_TICK,
                                      .text = text,
                                      .elapsed_ms = now - reading->started_at };

        event.expected_ms = (int64_t)((double)event.elapsed_ms * (double)total / (double)done);
        dfg_format(text, sizeof(text), "reading the database: %s of %s", DFG_SIZE(done),
                   DFG_SIZE(total));
        reading->shown_at = now;
        caller->observer(caller->observer_context, &event);
    }
    return dfg_cancel_level_of(caller->cancel) == DFG_NOT_CANCELLED;
}

static enum defrag_code read_file(struct defrag_report *report,
                                  const struct defrag_options *options, const char *path,
                                  struct defrag_error *err)
{
    const struct dfg_question question = { .under =
                                               *report->under ? options->command.under : NULL };
    struct reading reading = { &options->caller, dfg_clock_ms(), dfg_clock_ms() };
    const struct dfg_contents *contents = &report->contents;

    if (dfg_contents_of_path(&report->contents, path, &question, show_progress, &reading, err) !=
        DEFRAG_OK)
        return err->code;

    int64_t floor = contents->compact_revision > 1 ? contents->compact_revision : 1;
    report->has_contents = true;
    report->kept_revisions = contents->revision > floor ? contents->revision - floor : 0;
    dfg_format(report->offline, sizeof(report->offline), "%s", path);
    return DEFRAG_OK;
}

static void conclude(struct defrag_report *report, const struct defrag_options *options,
                     const char *stopped)
{
    struct dfg_advice advice = { .report = report,
                                 .why = &report->result,
                                 .cluster = &report->cluster,
                                 .options = options,
                                 .caller = &options->caller };

    dfg_conclude_offline(&advice, stopped);
    dfg_report_end(report, report->reason, &report->result, dfg_now());
}

void dfg_status_offline(struct defrag_report *report, const struct defrag_options *options)
{
    struct defrag_error err = { 0 };

    for (size_t i = 0; options->connection.preset && i < dfg_distribution_count; i++)
        if (strcmp(dfg_distributions[i].name, options->connection.preset) == 0)
            report->preset = dfg_distributions[i].name;
    if (read_file(report, options, options->command.offline, &err) == DEFRAG_OK)
        conclude(report, options, NULL);
    else
        dfg_report_end(report,
                       err.code == DEFRAG_ECANCELLED ? DFG_CANCELLED
                       : err.code == DEFRAG_ENOMEM   ? DFG_OUT_OF_MEMORY
                                                     : DFG_INVALID_INPUT,
                       &err, dfg_now());
}

void dfg_status_if_stopped(struct defrag_report *report, const struct defrag_options *options,
                           const struct dfg_connection *connection)
{
    const struct dfg_distribution *distribution = connection->distribution;
    const char *root = options->connection.host_root;
    struct defrag_error err = { 0 };
    char folder[PATH_MAX];
    char file[PATH_MAX + 16];

    if (report->reason != DFG_UNREACHABLE_CLUSTER || report->cluster.count > 0 ||
        !connection->alternatives)
        return;
    if (options->sweep.data_dir)
        snprintf(folder, sizeof(folder), "%s", options->sweep.data_dir);
    else if (distribution->data_dir)
        snprintf(folder, sizeof(folder), "%s%s", root ? root : "", distribution->data_dir);
    else
        return;
    snprintf(file, sizeof(file), "%s/member/snap/db", folder);
    if (access(file, F_OK) != 0)
        return;
    report->preset = distribution->name;
    if (read_file(report, options, folder, &err) == DEFRAG_OK) {
        report->completed_at = DFG_UNKNOWN;
        conclude(report, options, "etcd is not running on this machine");
        return;
    }
    /* The preset's own hint may be that there is no etcd here. */
    if (strcmp(report->result.hint,
               distribution->if_nothing_answers ? distribution->if_nothing_answers : "") == 0)
        report->result.hint[0] = '\0';
    dfg_hint(&report->result, "This machine has a member's data: %s.", err.message);
}
