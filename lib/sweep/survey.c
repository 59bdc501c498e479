/* Gathers the evidence that core/diagnosis.c and core/findings.c judge. It only reads. */
#include "sweep/survey.h"

#include "core/assess.h"
#include "etcd/kubernetes.h"
#include "report/warnings.h"

#define SCAN_FOR (5 * DFG_SECOND)

static bool find_floor(struct dfg_state *state)
{
    struct dfg_history found;

    if (!state->history.floor && dfg_keyspace_history(&found, &state->session))
        state->history = found;
    return state->history.floor != 0;
}

const struct dfg_history *dfg_find_history(struct dfg_state *state)
{
    if (!find_floor(state))
        return NULL;
    if (state->history.keys == DFG_UNKNOWN)
        state->history.keys = dfg_keyspace_count(&state->session);
    return state->history.keys != DFG_UNKNOWN ? &state->history : NULL;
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
           dfg_find_history(state) &&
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
    if (worrying || dfg_cluster_full(state->cluster) ||
        dfg_find_quota_pressure(state->cluster).member)
        report->kubernetes = dfg_detect_kubernetes(&state->session);
    if (worrying && !state->progress.compacted)
        dfg_warn_of_history(&state->advice, judge(history, history->keys, report->kubernetes),
                            history->kept, history->keys);
}

static bool stayed_above(const struct dfg_cluster *cluster, int64_t limit)
{
    DFG_EACH_MEMBER (member, cluster)
        if (member->record.outcome == DEFRAG_DEFRAGMENTED && member->record.size_after > limit)
            return true;
    return false;
}

enum dfg_filling dfg_survey_filling(struct dfg_state *state, const struct dfg_scan *all_keys)
{
    const struct dfg_member *member = dfg_fullest_voter(state->cluster, state->settings);
    struct defrag_error failure;

    if (!member || !dfg_cluster_full(state->cluster))
        return DFG_FREE_PAGES;

    const struct dfg_history *history = dfg_find_history(state);
    int64_t limit = dfg_room_limit(member, state->settings);
    struct dfg_scan scan = { .max_bytes = limit, .max_ms = SCAN_FOR, .history = history };
    if (all_keys)
        scan = *all_keys;
    else if (history && dfg_keyspace_scan(&scan, &state->session, &failure) != DEFRAG_OK)
        dfg_report_warn(state->report, &state->caller, "%s", failure.message);
    if (scan.complete) {
        state->report->live_bytes = scan.bytes;
        state->report->live_keys = scan.keys;
    }
    return dfg_diagnose(&(struct dfg_evidence){
        .limit = limit,
        .sizes_fresh = state->progress.sizes_fresh,
        .rewritten = stayed_above(state->cluster, limit),
        .backup = member->seen.sending_snapshot,
        .kept_revisions = history ? history->kept : DFG_UNKNOWN,
        .ever_compacted = history && history->floor > 1,
        .keys = scan.keys,
        .bytes = scan.bytes,
        .all_read = scan.complete,
        .only_created = scan.only_created,
    });
}
