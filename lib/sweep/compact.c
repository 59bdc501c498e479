/* The step that discards old revisions. */
#include "sweep/barrier.h"
#include "sweep/steps.h"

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
    if (dfg_barrier_all(state, time_to_compact(state), state->why)) {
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
