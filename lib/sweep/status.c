/* status: gathers what the verdict needs. */
#include "sweep/commands.h"

#include "core/health.h"
#include "report/verdict.h"
#include "report/warnings.h"
#include "sweep/survey.h"

#include <string.h>

static enum defrag_code list_prefixes(struct dfg_scan *scan, struct dfg_state *state,
                                      struct defrag_error *err)
{
    struct defrag_report *report = state->report;
    const char *under = state->options->command.under;
    struct dfg_prefix_tally tally = { .under = under };
    struct dfg_rewritten rewritten = { 0 };

    *scan = (struct dfg_scan){ .prefix = under,
                               .max_bytes = INT64_MAX,
                               .max_ms = state->settings->deadline,
                               .tally = &tally,
                               .rewritten = &rewritten };
    if (!under && dfg_cluster_full(state->cluster))
        scan->history = dfg_find_history(state);
    dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL,
             "reading every key%s%s, to sum up the prefixes", under ? " under " : "",
             under ? under : "");

    enum defrag_code code = dfg_keyspace_scan(scan, &state->session, err);
    scan->tally = NULL;
    scan->rewritten = NULL;
    if (code != DEFRAG_OK)
        return code;
    if (!scan->complete)
        return dfg_fail(err, DEFRAG_EFAILED, "--deadline passed before every key was read");
    dfg_prefixes_finish(&tally);
    memcpy(report->prefixes, tally.top, sizeof(report->prefixes));
    report->prefix_count = tally.count;
    report->rewritten = rewritten;
    if (under) {
        report->under = (struct dfg_prefix){ .keys = scan->keys, .bytes = scan->bytes };
        dfg_format(report->under.prefix, sizeof(report->under.prefix), "%s", under);
    } else {
        report->live_keys = scan->keys;
        report->live_bytes = scan->bytes;
    }
    return DEFRAG_OK;
}

/* The settings of the run that status suggests, which has the flags that a small cluster needs. */
static struct dfg_sweep_settings as_suggested(struct dfg_sweep_settings settings, bool unreached)
{
    if (settings.min_available == DFG_UNKNOWN)
        settings.min_available = 0;
    settings.lock = !settings.local && !unreached;
    settings.allow_unsafe_version = settings.auto_disalarm = true;
    settings.max_pause = DFG_UNKNOWN;
    settings.compaction = false;
    return settings;
}

static enum dfg_filling assume_filling(struct dfg_state *state, const struct dfg_scan *unused)
{
    (void)unused;
    return dfg_cluster_full(state->cluster) && dfg_fullest_voter(state->cluster, state->settings)
               ? DFG_FILLING_UNKNOWN
               : DFG_FREE_PAGES;
}

static void advise(struct dfg_state *state, const struct dfg_scan *all_keys,
                   enum dfg_filling (*find_filling)(struct dfg_state *, const struct dfg_scan *))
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
    if (blocked.obstacle && !(unreached && dfg_cluster_nospace(cluster))) {
        dfg_warn_of_members(&state->advice, cluster);
        dfg_conclude_unhealthy(&state->advice, blocked);
        return;
    }

    struct dfg_sweep_settings suggested = as_suggested(*state->settings, unreached);
    enum dfg_filling filling = find_filling(state, all_keys);
    dfg_dry_run(&dry_run, cluster, &suggested);
    dry_run.filling = filling;
    dfg_warn_of_members(&state->advice, dfg_cluster_to_warn_of(cluster, &dry_run));
    dfg_conclude_status(&state->advice, &dry_run);
}

void dfg_status_without_keys(struct dfg_state *state)
{
    advise(state, NULL, assume_filling);
}

void dfg_status(struct dfg_state *state)
{
    struct defrag_error err;
    struct dfg_scan all_keys;
    bool prefixes = state->options->command.prefixes;

    dfg_survey_history(state);

    /* The keys are read first, so that the verdict can rest on them, if they are all there is. */
    bool failed = prefixes && list_prefixes(&all_keys, state, &err) != DEFRAG_OK;
    advise(state, prefixes && !state->options->command.under ? &all_keys : NULL,
           dfg_survey_filling);
    if (!failed)
        return;
    if (state->why->code != DEFRAG_OK) {
        dfg_report_warn(state->report, &state->caller, "%s", err.message);
        return;
    }
    *state->why = err;
    state->report->reason = DFG_UNREACHABLE_CLUSTER;
}
