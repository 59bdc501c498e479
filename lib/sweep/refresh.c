/* The steps around the defragmentations: refreshing sizes, and disarming NOSPACE. */
#include "sweep/state.h"

#include "core/etcd_version.h"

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
        state->reason = DFG_COMPACTION_RUNNING;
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

static bool disarm_entries(struct dfg_state *state, size_t *left)
{
    struct dfg_session *session = &state->session;
    const struct dfg_member *member = dfg_healthy_voter(session, 0);

    for (size_t i = 0; i < state->cluster->alarm_count; i++) {
        const struct dfg_alarm *alarm = &state->cluster->alarms[i];
        Dfg__AlarmRequest request = DFG__ALARM_REQUEST__INIT;
        struct dfg_call call = dfg_call_to(session, member->url, DFG_RPC_ALARM, &request);

        request.action = DFG__ALARM_ACTION__DEACTIVATE;
        request.alarm = DFG__ALARM_TYPE__NOSPACE;
        request.memberid = alarm->member;
        if (!dfg_may_disarm(state->cluster, alarm)) {
            ++*left;
        } else if (dfg_perform(session, &call)) {
            dfg_fail(state->why, DEFRAG_ENOSPACE, "cannot disarm NOSPACE for %s: %s", alarm->name,
                     call.cause);
            state->reason = DFG_STILL_NOSPACE;
            return false;
        } else {
            dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL, "disarmed NOSPACE for %s",
                     alarm->name);
        }
    }
    return true;
}

enum dfg_verdict dfg_disarm(struct dfg_state *state)
{
    size_t left = 0;

    dfg_begin(&state->session, NULL, 0, "disarming NOSPACE");
    if (!disarm_entries(state, &left))
        return DFG_RETRY;
    state->progress.disarmed = true;

    /* A member that is still full raises its alarm only a moment after it has seen the write. */
    enum dfg_fault fault =
        left ? DFG_FAULT_NOSPACE
             : dfg_write_nothing(&state->session, COMMIT_INTERVAL / 2, state->why);
    if (fault && fault != DFG_FAULT_NOSPACE)
        dfg_report_warn(state->report, &state->caller,
                        "no write confirmed that NOSPACE stays off: %s", state->why->message);
    /* Status is not linearizable. The reads of one look make those of the next one current. */
    if (!dfg_observe(state))
        return DFG_END;
    state->report->disarmed = !left;
    return DFG_NEXT;
}
