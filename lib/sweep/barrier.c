/* Waits for a compaction, whoever started it. A member deletes the old revisions in the background,
 * and a defragmentation would copy those that are still there. */
#include "sweep/barrier.h"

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

enum dfg_fault dfg_barrier_all(struct dfg_state *state, int64_t timeout_ms,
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
