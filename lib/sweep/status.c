/* status: gathers what the verdict needs. */
#include "sweep/commands.h"

#include "core/health.h"
#include "core/turn.h"
#include "report/nospace.h"
#include "report/verdict.h"
#include "report/warnings.h"
#include "sweep/survey.h"

#include <string.h>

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
