/* `status`: the verdict on a cluster, and the next step. */
#include "core/dry_run.h"

#include "core/health.h"
#include "sweep/survey.h"

#include <stdlib.h>
#include <string.h>

static enum defrag_code list_prefixes(struct dfg_scan *scan, struct dfg_state *state,
                                      struct defrag_error *err)
{
    struct defrag_report *report = state->report;
    struct dfg_prefix_tally tally = { 0 };

    *scan = (struct dfg_scan){ .max_bytes = INT64_MAX,
                               .max_ms = state->options->sweep.deadline,
                               .tally = &tally };
    if (dfg_cluster_full(state->cluster))
        scan->history = dfg_find_history(state);
    dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL, "reading every key, to sum up the prefixes");

    enum defrag_code code = dfg_keyspace_scan(scan, &state->session, err);
    scan->tally = NULL;
    if (code != DEFRAG_OK)
        return code;
    if (!scan->complete)
        return dfg_fail(err, DEFRAG_EFAILED, "--deadline passed before every key was read");
    dfg_prefixes_finish(&tally);
    memcpy(report->prefixes, tally.top, sizeof(report->prefixes));
    report->prefix_count = tally.count;
    report->live_keys = scan->keys;
    report->live_bytes = scan->bytes;
    return DEFRAG_OK;
}

static const char *outlook(const struct dfg_dry_run *dry_run)
{
    if (dry_run->progress.touched == 0)
        return "though there is room: the alarm only needs disarming";
    if (dry_run->filling == DFG_PERHAPS_STALE)
        return "and a defragmentation may make room: it keeps no history to discard, and etcd may "
               "not have counted yet what the last compaction freed";
    if (dry_run->filling == DFG_STALE_SIZES)
        return "and a defragmentation will make room: etcd has not counted yet what the last "
               "compaction freed";
    return "and a defragmentation will make room";
}

static void advise_on_nospace(struct dfg_state *state, const struct dfg_dry_run *dry_run)
{
    bool handed_on =
        dry_run->progress.disarmed || !dfg_first_without_room(&dry_run->cluster, state->options);

    if (dfg_cluster_nospace(&dry_run->cluster) && !handed_on) {
        dfg_explain_nospace(state, &dry_run->cluster, dry_run->filling);
        return;
    }
    dfg_fail(state->why, DEFRAG_ENOSPACE, "the cluster is read-only (NOSPACE), %s",
             outlook(dry_run));
    state->reason = DFG_STILL_NOSPACE;
    if (dry_run->progress.touched > 0)
        dfg_state_the_cost(state);
    else
        dfg_hint(state->why, "This does it:");
    dfg_suggest_run(state, state->options->sweep.auto_disalarm ? "" : " --auto-disalarm");
}

static void explain_other_runner(struct dfg_state *state, enum dfg_runner_finding finding)
{
    switch (finding) {
    case DFG_NO_RUNNER:
        break;
    case DFG_RUNNER_HOLDS_LOCK:
        dfg_say_more(state, "; another runner holds the lock, so a sweep may be under way");
        break;
    case DFG_INFLIGHT_LEFT_OVER:
        dfg_say_more(state, "; the in-flight mark was left by a run that did not finish, and the "
                            "next run clears it");
        break;
    case DFG_INFLIGHT_UNSETTLED:
        dfg_say_more(
            state,
            "; a defragmentation may still be in flight on a member that we cannot see from here");
        break;
    }
}

static bool has_failing_learner(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster)
        if (dfg_is_failing_learner(member))
            return true;
    return false;
}

static void advise_on_work(struct dfg_state *state, const struct dfg_dry_run *dry_run,
                           struct dfg_quota_finding pressure)
{
    int64_t reclaimable = 0;

    dfg_cluster_reclaimed(&reclaimable, &dry_run->cluster);
    dfg_say_more(state, ", with %s%s to reclaim on %s", dry_run->assumed_sizes ? "up to " : "",
                 DFG_SIZE(reclaimable), dfg_members_words((size_t)dry_run->progress.touched).text);
    if (dry_run->assumed_sizes)
        dfg_say_more(state, " once etcd has counted what the last compaction freed");
    if (pressure.kind != DFG_QUOTA_FINE)
        dfg_say_more(state, "; %s is at %d%% of its quota", pressure.member->name,
                     pressure.percent);
    dfg_state_the_cost(state);
    dfg_suggest_run(state, "");
}

static void advise_when_healthy(struct dfg_state *state, const struct dfg_dry_run *dry_run)
{
    struct dfg_quota_finding pressure = dfg_find_quota_pressure(state->cluster);
    const char *health = has_failing_learner(state->cluster) ? "the voters are healthy" : "healthy";
    char lead_in[32];

    state->reason = DFG_HEALTHY_CLUSTER;
    dfg_say(state, "%s", health);
    if (dry_run->progress.touched > 0) {
        advise_on_work(state, dry_run, pressure);
    } else if (pressure.kind != DFG_QUOTA_FINE) {
        dfg_advise_on_quota(state, pressure);
    } else {
        dfg_format(lead_in, sizeof(lead_in), "%s; ", health);
        dfg_say_nothing_is_due(state, lead_in);
    }
    explain_other_runner(state, dfg_find_other_runner(state->cluster));
}

/* The command that we suggest has the flags that a small or unseen cluster needs. */
static struct defrag_options as_suggested(const struct dfg_state *state, bool unreached)
{
    struct defrag_options options = *state->options;

    if (options.sweep.min_available == DFG_UNKNOWN)
        options.sweep.min_available = 0;
    options.sweep.lock = !options.sweep.local && !unreached;
    options.sweep.allow_unsafe_version = options.sweep.auto_disalarm = true;
    options.sweep.max_pause = DFG_UNKNOWN;
    options.sweep.compaction = false;
    return options;
}

static void advise(struct dfg_state *state, const struct dfg_scan *all_keys)
{
    struct dfg_cluster *cluster = state->cluster;
    struct defrag_options strict = *state->options;
    bool nospace = dfg_cluster_nospace(cluster);

    strict.sweep.min_available = DFG_UNKNOWN;
    state->reason = dfg_check_alarms(cluster, state->why);
    if (!state->reason)
        state->reason = dfg_check_health(cluster, &strict, state->why);

    bool unreached =
        state->reason == DFG_CLUSTER_NOT_HEALTHY && cluster->loopback_only && !strict.sweep.local;
    if (state->reason && nospace && !unreached) {
        dfg_say_more(state, "; the cluster is also read-only (NOSPACE)");
        state->why->code = DEFRAG_ENOSPACE;
    }
    if (state->reason && !(nospace && unreached)) {
        dfg_warn_of_members(state, cluster);
        return;
    }

    struct defrag_options suggested = as_suggested(state, unreached);
    struct dfg_dry_run *dry_run =
        dfg_dry_run(state, &suggested, dfg_survey_filling(state, all_keys));
    if (!dry_run) {
        dfg_fail_memory(state->why);
        return;
    }
    dfg_warn_of_members(state, dfg_cluster_to_warn_of(state, dry_run));
    if (dry_run->last.kind != DFG_STEP_DONE) {
        *state->why = dry_run->why;
        state->reason = dry_run->last.reason;
        state->why->code = nospace ? DEFRAG_ENOSPACE : DEFRAG_OK;
        if (nospace)
            dfg_say_more(state, "; the cluster is read-only (NOSPACE)");
    } else if (nospace) {
        advise_on_nospace(state, dry_run);
    } else {
        advise_when_healthy(state, dry_run);
    }
    free(dry_run);
}

void dfg_status(struct dfg_state *state)
{
    struct defrag_error err;
    struct dfg_scan all_keys;
    bool prefixes = state->options->command.prefixes;

    state->report->attention = dfg_find_quota_pressure(state->cluster).kind != DFG_QUOTA_FINE;
    dfg_survey_history(state);

    /* The keys are read first, so that the verdict can rest on them. */
    bool failed = prefixes && list_prefixes(&all_keys, state, &err) != DEFRAG_OK;
    advise(state, prefixes ? &all_keys : NULL);
    if (!failed)
        return;
    if (state->why->code != DEFRAG_OK) {
        dfg_report_warn(state->report, &state->caller, "%s", err.message);
        return;
    }
    *state->why = err;
    state->reason = DFG_UNREACHABLE_CLUSTER;
}
