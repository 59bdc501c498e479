/* Keeping the leadership off a frozen member. Leases expire while their leader cannot renew them.
 */
#include "report/suggest.h"
#include "sweep/steps.h"

#include "etcd/lock.h"

#define CONFIRM_EVERY 2
#define ELECTION_SECONDS 5
#define ASIDE_TIMEOUT DFG_SECOND

static void start_transfer(struct dfg_session *session, struct dfg_call *call,
                           Dfg__MoveLeaderRequest *request, const struct dfg_member *leader,
                           const struct dfg_member *successor)
{
    dfg__move_leader_request__init(request);
    request->targetid = successor->id;
    *call = dfg_call_to(session, leader->url, DFG_RPC_MOVE_LEADER, request);
    dfg_call_start(session, call);
}

/* Returns 0 if the member does not answer in time, or knows of none. */
static uint64_t leader_named_by(struct dfg_session *session, const struct dfg_member *member)
{
    struct dfg_call call = dfg_call_to(session, member->url, DFG_RPC_STATUS, NULL);

    if (session->busy)
        call.timeout_ms = ASIDE_TIMEOUT;
    dfg_call_start(session, &call);
    dfg_await(session, &call, 1, DFG_CANCEL_IMMEDIATE);

    uint64_t leader = call.reply ? ((const Dfg__Status *)call.reply)->leader : 0;
    dfg_call_drop(session, &call);
    return leader;
}

/* etcd notices its own transfer only at the next heartbeat, long after Status shows it. */
static uint64_t await_new_leader(struct dfg_session *session, struct dfg_call *transfer,
                                 const struct dfg_member *old)
{
    int64_t deadline = transfer->started_at + transfer->timeout_ms;

    for (int64_t gap = CONFIRM_EVERY;; gap += gap < DFG_TICK_MS ? gap / 2 : 0) {
        int64_t next = dfg_uptime(session) + gap;

        /* Not dfg_sleep(), which ends at the first signal. We go on until the second. */
        while (dfg_uptime(session) < next &&
               dfg_session_cancel_level(session) != DFG_CANCEL_IMMEDIATE)
            dfg_wait_once(session, next);

        bool hopeless = transfer->done && (transfer->fault == DFG_FAULT_UNSENT ||
                                           transfer->fault >= DFG_FAULT_REFUSED);
        uint64_t leader = leader_named_by(session, old);
        if (leader && leader != old->id)
            return leader;
        if (hopeless || dfg_uptime(session) >= deadline ||
            dfg_session_cancel_level(session) == DFG_CANCEL_IMMEDIATE)
            return 0;
    }
}

/* The others learn of the new leader a moment after the old one, and the gate wants them all. */
static void await_agreement(struct dfg_session *session, const struct dfg_member *old,
                            uint64_t leader, int64_t deadline)
{
    DFG_EACH_MEMBER (member, session->cluster) {
        if (member == old || member->learner || member->seen.health != DEFRAG_HEALTHY)
            continue;
        while (leader_named_by(session, member) != leader && dfg_uptime(session) < deadline &&
               dfg_session_cancel_level(session) == DFG_NOT_CANCELLED)
            dfg_sleep(session, CONFIRM_EVERY);
        if (dfg_uptime(session) >= deadline)
            return;
    }
}

static bool can_mark(const struct dfg_state *state)
{
    return state->progress.lease && !dfg_cluster_full(state->cluster);
}

/* Returns false if that took so long that the members must be probed again. */
static bool survey_leases(struct dfg_state *state, const struct dfg_member *leader)
{
    if (can_mark(state) && !state->leases_surveyed) {
        state->longest_term = dfg_longest_term(&state->session, leader);
        state->leases_surveyed = true;
    }
    return dfg_check_probe_age(state);
}

/* A new leader gives every lease its full term again. Were the next handover to come sooner than
 * that each time, Kubernetes' Events would never expire. */
static void mark_handover(struct dfg_state *state)
{
    /* It adds an election timeout too, and spreads out the ends of leases if there are many. */
    int64_t term = state->longest_term + state->longest_term / 10 + ELECTION_SECONDS;
    struct defrag_error why;

    if (can_mark(state) && state->longest_term > 0 &&
        !dfg_handover_mark(&state->session, term, &why))
        dfg_report_warn(state->report, &state->caller,
                        "the next run will not know of this handover: %s", why.message);
}

enum dfg_verdict dfg_hand_over(struct dfg_state *state)
{
    struct dfg_member *leader = dfg_step_member(state);
    const struct dfg_member *successor = state->step.successor;
    struct dfg_session *session = &state->session;
    Dfg__MoveLeaderRequest request;
    struct dfg_call call;

    if (!dfg_check_drain(state, leader))
        return DFG_END;
    if (!survey_leases(state, leader) || dfg_session_cancel_level(session) != DFG_NOT_CANCELLED)
        return DFG_RETRY;
    state->progress.handovers++;
    leader->record.was_leader = true;
    dfg_emit(&state->caller, DEFRAG_EVENT_STEP, leader->name, "handing the leadership over to %s",
             successor->name);
    dfg_begin(session, leader, 0, "handing over");
    start_transfer(session, &call, &request, leader, successor);

    uint64_t elected = await_new_leader(session, &call, leader);
    bool answered = call.done && call.fault;
    dfg_call_drop(session, &call);
    if (elected) {
        await_agreement(session, leader, elected, dfg_uptime(session) + ASIDE_TIMEOUT);
        mark_handover(state);
    }
    if (elected || call.fault == DFG_FAULT_NOT_LEADER ||
        dfg_session_cancel_level(session) == DFG_CANCEL_IMMEDIATE)
        return DFG_NEXT;
    dfg_fail(state->why, DEFRAG_EFAILED, "%s could not hand the leadership over to %s: %s",
             leader->name, successor->name,
             answered ? call.cause : "no other leader appeared in time");
    dfg_hint(state->why,
             "It was left as it is, since leases expire while a leader is frozen. Try again with:");
    dfg_suggest(state->why, state->options, "run");
    return dfg_fail_member(state, leader, DFG_HANDOVER_FAILED);
}

void dfg_unseat_if_elected(struct dfg_state *state, const struct dfg_member *frozen)
{
    struct dfg_session *session = &state->session;
    const struct dfg_member *witness = dfg_healthy_voter(session, state->witness);
    Dfg__MoveLeaderRequest request;
    struct dfg_call call;

    if (!state->settings->move_leader || !witness || witness == frozen)
        return;

    uint64_t leader = leader_named_by(session, witness);
    state->witness += leader == 0;
    if (leader != frozen->id)
        return;
    dfg_report_warn(state->report, &state->caller,
                    "%s was elected while frozen; moving the leadership off it", frozen->name);
    start_transfer(session, &call, &request, frozen, witness);
    dfg_await_until(session, &call, 1, call.started_at + ASIDE_TIMEOUT);
    dfg_call_drop(session, &call);
}
