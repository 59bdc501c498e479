/* The step that makes etcd measure its sizes in use again. */
#include "sweep/steps.h"

#include "core/etcd_version.h"
#include "sweep/barrier.h"

/* Freed pages show as free only some commits later, and may look unchanged for two of them. */
#define REFRESH_COMMITS 4
#define LEASE_ROUNDS 3
#define COMMIT_INTERVAL 120 /* A little over etcd's. */

static bool can_grant_lease(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster)
        if (member->seen.answered && member->quota == DFG_UNKNOWN)
            return false;
    return !dfg_cluster_full(cluster);
}

static bool refresh_by_lease(struct dfg_state *state, struct defrag_error *why)
{
    for (int round = 0; round < LEASE_ROUNDS; round++)
        if (dfg_session_cancel_level(&state->session) != DFG_NOT_CANCELLED ||
            dfg_write_nothing(&state->session, COMMIT_INTERVAL, why))
            return false;
    return true;
}

static bool refresh_by_commits(struct dfg_state *state, struct defrag_error *why)
{
    for (int round = 0; round < REFRESH_COMMITS; round++) {
        if (dfg_barrier_all(state, state->options->connection.command_timeout, why))
            return false;
        DFG_EACH_MEMBER (member, state->cluster) {
            if (member->seen.answered &&
                !dfg_etcd_version_of(member->seen.version).commits_on_demand) {
                dfg_fail(why, DEFRAG_EDEFERRED, "etcd %s needs a write for that, which may not fit",
                         member->seen.version);
                return false;
            }
        }
    }
    return true;
}

enum dfg_verdict dfg_refresh(struct dfg_state *state)
{
    struct defrag_error why = { 0 };

    dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL, "refreshing the sizes");
    dfg_begin(&state->session, NULL, 0, "refreshing the sizes");
    /* Sizes that are measured during a compaction are stale a moment later. */
    if (!state->progress.compacted &&
        dfg_barrier_all(state, state->options->connection.command_timeout, state->why) ==
            DFG_FAULT_TIMEOUT) {
        state->report->reason = DFG_COMPACTION_RUNNING;
        return DFG_RETRY;
    }
    state->progress.refreshed = true;
    state->progress.sizes_fresh = can_grant_lease(state->cluster) ? refresh_by_lease(state, &why)
                                                                  : refresh_by_commits(state, &why);
    if (!state->progress.sizes_fresh &&
        dfg_session_cancel_level(&state->session) == DFG_NOT_CANCELLED)
        dfg_report_warn(state->report, &state->caller,
                        "the in-use sizes may be stale, and cannot be refreshed: %s", why.message);
    return DFG_NEXT;
}
