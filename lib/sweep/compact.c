/* Discards old revisions, waits for any compaction to end, and has etcd measure its sizes again. */
#include "sweep/compact.h"

#include "core/versions.h"
#include "sweep/steps.h"

/* Waits for a compaction, whoever started it. A member deletes the old revisions in the background,
 * and a defragmentation would copy those that are still there. */

/* Compacting to revision -1 is always refused. But a physical one first waits for the member's
 * running compaction and, from 3.5 on, forces a commit. It is allowed under NOSPACE. */
void dfg_barrier_start(struct dfg_state *state, struct dfg_call *call,
                       const struct dfg_member *member, int64_t timeout_ms)
{
    static const Dfg__CompactRequest request = {
        .base = PROTOBUF_C_MESSAGE_INIT(&dfg__compact_request__descriptor),
        .revision = -1,
        .physical = true,
    };

    *call = dfg_call_to(&state->session, member->url, DFG_RPC_COMPACT, &request);
    call->timeout_ms = timeout_ms;
    dfg_call_start(&state->session, call);
}

enum dfg_fault dfg_barrier_fault(const struct dfg_call *call, const struct dfg_member *member,
                                 struct defrag_error *why)
{
    if (call->done && (!call->fault || call->fault == DFG_FAULT_COMPACTED))
        return DFG_FAULT_NONE;
    if (call->done && call->fault != DFG_FAULT_TIMEOUT) {
        dfg_fail(why, DEFRAG_EDEFERRED, "cannot tell whether %s has finished compacting: %s",
                 member->name, call->cause);
        return call->fault;
    }
    dfg_fail(why, DEFRAG_EDEFERRED, "%s is still compacting, or is very slow to commit",
             member->name);
    dfg_hint(why,
             "Try again once its log says \"finished scheduled compaction\", or raise --wait.");
    return DFG_FAULT_TIMEOUT;
}

/* Awaits a barrier on every healthy voter. */
static enum dfg_fault barrier_all(struct dfg_state *state, int64_t timeout_ms,
                                  struct defrag_error *why)
{
    const struct dfg_cluster *cluster = state->cluster;
    struct dfg_call calls[DFG_MAX_MEMBERS] = { 0 };
    enum dfg_fault worst = DFG_FAULT_NONE;

    for (size_t i = 0; i < cluster->count; i++)
        if (!cluster->members[i].learner && cluster->members[i].seen.health == DEFRAG_HEALTHY)
            dfg_barrier_start(state, &calls[i], &cluster->members[i], timeout_ms);
    dfg_await(&state->session, calls, cluster->count, DFG_CANCEL_GRACEFUL);
    for (size_t i = 0; i < cluster->count; i++) {
        if (calls[i].url && worst != DFG_FAULT_TIMEOUT) {
            enum dfg_fault fault = dfg_barrier_fault(&calls[i], &cluster->members[i], why);

            worst = fault ? fault : worst;
        }
        dfg_call_drop(&state->session, &calls[i]);
    }
    return worst;
}

/* The step that discards old revisions. */

/* Our own compaction may take as long as a defragmentation, within --deadline. */
static int64_t time_to_compact(const struct dfg_state *state)
{
    const struct defrag_options *options = state->options;
    int64_t left = dfg_time_left(state);
    int64_t allowed = options->sweep.defrag_timeout < left ? options->sweep.defrag_timeout : left;

    return allowed > options->connection.command_timeout ? allowed
                                                         : options->connection.command_timeout;
}

static int64_t revision_to_compact(const struct dfg_state *state)
{
    const struct dfg_progress *progress = &state->progress;
    int64_t target = dfg_compaction_target(state->cluster, state->settings);

    /* The cluster has been read-only, so nothing but deletions has happened since any snapshot. */
    if (progress->events_deleted)
        return state->cluster->revision;
    /* Writes since the snapshot keep their history, so that each revision is in one or the other.
     */
    return progress->snapshot_saved && target > progress->snapshot_revision
               ? progress->snapshot_revision
               : target;
}

enum dfg_verdict dfg_compact(struct dfg_state *state)
{
    struct dfg_session *session = &state->session;
    const struct dfg_member *member = dfg_healthy_voter(session, 0);
    Dfg__CompactRequest request = DFG__COMPACT_REQUEST__INIT;
    struct dfg_call call = dfg_call_to(session, member->url, DFG_RPC_COMPACT, &request);

    bool just_chosen = !state->compacting_to;

    /* A second attempt must not discard more than the first was asked to. */
    if (!state->compacting_to)
        state->compacting_to = revision_to_compact(state);
    if (just_chosen && state->hooks.keep_progress)
        return DFG_NEXT; /* The caller stores the revision first, and the gate is passed again. */
    request.revision = state->compacting_to;
    dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL, "compacting to revision %lld",
             (long long)request.revision);
    dfg_begin(session, NULL, 0, "compacting");
    if (!dfg_perform(session, &call))
        state->report->compacted_to = request.revision;
    state->compaction_in_doubt |= dfg_may_have_started(call.fault);
    if (call.fault && call.fault != DFG_FAULT_COMPACTED) {
        bool refused = call.fault == DFG_FAULT_REFUSED || call.fault == DFG_FAULT_FORBIDDEN;

        dfg_fail(state->why, refused ? DEFRAG_EFAILED : DEFRAG_EDEFERRED,
                 "cannot compact through %s: %s", member->name, call.cause);
        return refused ? dfg_end(state, DFG_COMPACTION_FAILED) : DFG_RETRY;
    }
    if (barrier_all(state, time_to_compact(state), state->why)) {
        state->report->reason = DFG_COMPACTION_RUNNING;
        return DFG_RETRY;
    }
    dfg_note_compaction(state->cluster, &state->progress);
    return DFG_NEXT;
}

void dfg_confirm_compaction(struct dfg_state *state)
{
    struct dfg_history history;

    if (!state->compaction_in_doubt || state->report->compacted_to != DFG_UNKNOWN)
        return;
    if (dfg_session_cancel_level(&state->session) == DFG_NOT_CANCELLED &&
        dfg_keyspace_history(&history, &state->session) && history.floor == state->compacting_to)
        state->report->compacted_to = state->compacting_to;
    else
        dfg_report_warn(state->report, &state->caller,
                        "the compaction to revision %lld got no answer, and may have been applied",
                        (long long)state->compacting_to);
}

/* The step that makes etcd measure its sizes in use again. */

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
        if (barrier_all(state, state->options->connection.command_timeout, why))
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
    if (!state->progress.compacted && barrier_all(state, state->options->connection.command_timeout,
                                                  state->why) == DFG_FAULT_TIMEOUT) {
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
