/* Gathers the evidence that core/findings.c judges. It only reads. */
#include "sweep/survey.h"

#include "core/assess.h"
#include "core/cluster.h"
#include "probe/pass.h"
#include "report/warnings.h"

static bool find_floor(struct dfg_state *state)
{
    struct dfg_history found;

    if (!state->history.floor && dfg_keyspace_history(&found, &state->session))
        state->history = found;
    return state->history.floor != 0;
}

static bool count_keys(struct dfg_state *state)
{
    if (state->history.keys == DFG_UNKNOWN)
        state->history.keys = dfg_keyspace_count(&state->session);
    return state->history.keys != DFG_UNKNOWN;
}

static enum dfg_history_finding judge(const struct dfg_history *history, int64_t keys,
                                      enum dfg_kubernetes kubernetes)
{
    return dfg_judge_history(history->kept, keys, history->floor > 1, kubernetes);
}

/* Counting the keys is costly, so it is done only where the history may call for a warning. */
static bool is_worrying(struct dfg_state *state)
{
    const struct dfg_history *history = &state->history;

    return judge(history, state->cluster->keys_by_metrics, DFG_NOT_KUBERNETES) !=
               DFG_HISTORY_FINE &&
           count_keys(state) &&
           judge(history, history->keys, DFG_NOT_KUBERNETES) != DFG_HISTORY_FINE;
}

/* The search takes a round trip for each bit of the revision. plan and run want its result only for
 * a warning, and one read usually rules that out. */
static bool needs_search(struct dfg_state *state)
{
    int64_t revision = dfg_worrying_revision(state->cluster->revision);

    return state->report->command == DEFRAG_STATUS || dfg_cluster_full(state->cluster) ||
           dfg_find_quota_pressure(state->cluster).member ||
           (revision && dfg_keyspace_keeps(&state->session, revision));
}

void dfg_survey_history(struct dfg_state *state)
{
    struct defrag_report *report = state->report;
    const struct dfg_history *history = &state->history;

    if (dfg_session_cancel_level(&state->session) != DFG_NOT_CANCELLED)
        return;
    dfg_begin(&state->session, NULL, 0, "measuring the history");
    if (!needs_search(state) || !find_floor(state))
        return;
    report->kept_revisions = history->kept;

    bool worrying = is_worrying(state);
    /* Only advice depends on whether it is Kubernetes, so we ask only where some is needed. */
    if (!report->has_contents && (worrying || dfg_find_quota_pressure(state->cluster).member))
        report->kubernetes = dfg_keyspace_kubernetes(&state->session);
    if (worrying && !state->progress.compacted)
        dfg_warn_of_history(&state->advice, judge(history, history->keys, report->kubernetes),
                            history->kept, history->keys);
}

void dfg_survey_history_before_rescue(struct dfg_state *state)
{
    if (state->settings->compaction && dfg_cluster_nospace(state->cluster) &&
        dfg_compaction_target(state->cluster, state->settings) > 1)
        dfg_survey_history(state);
}

static struct dfg_question question_for(const struct dfg_state *state,
                                        const struct dfg_member *source)
{
    const struct dfg_sweep_settings *settings = state->settings;
    int64_t target = settings->compaction ? dfg_compaction_target(state->cluster, settings) : 0;

    return (struct dfg_question){
        .under = *state->report->under ? state->options->command.under : NULL,
        .compact_at = target >= state->cluster->revision ? DFG_LATEST_REVISION
                      : target > 1                       ? target
                                                         : 0,
        .delete_events = dfg_cluster_nospace(state->cluster) ? settings->delete_events : NULL,
        .etcd_version = source->seen.version,
    };
}

static void adopt_contents(struct dfg_state *state)
{
    struct defrag_report *report = state->report;
    const struct dfg_contents *contents = &report->contents;
    int64_t floor = contents->compact_revision > 1 ? contents->compact_revision : 1;

    state->cluster->foretold = (struct dfg_foretold){
        .known = true,
        .as_is = contents->after.defragment,
        .compacted = contents->after.compaction,
        .as_asked = contents->after.as_asked,
    };
    state->history = (struct dfg_history){
        .kept = contents->revision > floor ? contents->revision - floor : 0,
        .floor = floor,
        .keys = contents->all.keys,
    };
    report->kubernetes = contents->api_server_compacts ? DFG_KUBERNETES_COMPACTING
                         : contents->kubernetes        ? DFG_KUBERNETES
                                                       : DFG_NOT_KUBERNETES;
}

static enum defrag_code read_contents(struct dfg_state *state, struct defrag_error *err)
{
    const struct dfg_member *source = dfg_first_healthy_voter(state->cluster);
    struct dfg_session *session = &state->session;

    if (!source)
        return dfg_fail(err, DEFRAG_EDEFERRED, "no member is healthy enough to stream it");
    if (dfg_time_left(state) <= 0)
        return dfg_fail(err, DEFRAG_EFAILED, "--deadline passed");

    struct dfg_question question = question_for(state, source);
    dfg_emit(&state->caller, DEFRAG_EVENT_STEP, source->name,
             "reading the database (%s), to see what fills it", DFG_SIZE(source->seen.db_size));
    return dfg_pass_over(&state->report->contents, session, source, &question, dfg_time_left(state),
                         err);
}

bool dfg_survey_contents(struct dfg_state *state)
{
    struct defrag_report *report = state->report;
    struct defrag_error *failure = &report->pass_failure;
    const struct dfg_distribution *distribution = state->session.connection->distribution;

    report->preset = distribution ? distribution->name : NULL;
    state->progress.surveyed = true;
    state->cluster->foretold = (struct dfg_foretold){ 0 };
    *failure = (struct defrag_error){ 0 };
    report->has_contents = read_contents(state, failure) == DEFRAG_OK;
    if (report->has_contents)
        adopt_contents(state);
    else if (report->command != DEFRAG_STATUS && failure->code != DEFRAG_ECANCELLED)
        dfg_report_warn(report, &state->caller, "could not read what fills the database: %s",
                        failure->message);
    return report->has_contents;
}

void dfg_survey_leftovers(struct dfg_state *state)
{
    const struct defrag_report *report = state->report;
    bool outdated =
        report->has_contents && (report->compacted_to != DFG_UNKNOWN || report->deleted_events > 0);

    if ((outdated || !state->progress.surveyed) &&
        dfg_tightest_voter(state->cluster, state->settings) &&
        (outdated || dfg_wants_contents(state->cluster, state->settings)))
        dfg_survey_contents(state);
}
