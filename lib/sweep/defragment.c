/* A member's pause: keeps the leadership off it, and makes the one call that freezes it. */
#include "core/forecast.h"
#include "etcd/keys.h"
#include "probe/data_folder.h"
#include "report/suggest.h"
#include "sweep/compact.h"
#include "sweep/steps.h"

/* Keeping the leadership off a frozen member. Leases expire while their leader cannot renew them.
 */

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

/* While a member is frozen: if it has been elected, tries to move the leadership off it. */
static void unseat_if_elected(struct dfg_state *state, const struct dfg_member *frozen)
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

/* The one call that freezes a member. A timeout does not stop the server, so it is never sent
 * twice unless it is known not to have started. */

#define MAX_RETRIES 3
#define SHORTEST_ADVISED_MINUTES 5
#define CHECK_LEADER_EVERY 500

/* Well above both the forecast and the timeout that was too short, in whole minutes. */
static long long longer_timeout_minutes(const struct dfg_state *state,
                                        const struct dfg_member *member)
{
    int64_t forecast = member->record.forecast.high_ms;
    int64_t tried = state->settings->defrag_timeout;
    long long minutes = 2 * ((forecast > tried ? forecast : tried) / (60 * DFG_SECOND) + 1);

    return minutes > SHORTEST_ADVISED_MINUTES ? minutes : SHORTEST_ADVISED_MINUTES;
}

static void advise(struct dfg_state *state, const struct dfg_member *member, enum dfg_fault fault)
{
    struct defrag_error *why = state->why;
    int64_t needed = member->record.forecast.disk_needed;

    if (fault == DFG_FAULT_TIMEOUT)
        dfg_hint(why, "A backup that is reading from it keeps it frozen until the backup ends.");
    if (fault == DFG_FAULT_UNCERTAIN) {
        dfg_hint(why,
                 "If it has died, the usual causes are a liveness probe, a memory limit, and a "
                 "full disk: it needed %s free.",
                 DFG_SIZE(needed));
        dfg_hint(why, "Later runs then sweep the others, and leave it until --member names it.");
    }
    if (fault == DFG_FAULT_DISK_FULL) {
        dfg_hint(why,
                 "Its disk is full, and it needs %s free. Remove any db.tmp.* left in member/snap:",
                 DFG_SIZE(needed));
        dfg_hint(why, "not every release does so on a restart. Then make room, and finish with:");
    } else {
        dfg_hint(why, "Once %s is healthy, finish with:", member->name);
    }
    if (fault == DFG_FAULT_TIMEOUT)
        dfg_suggest(why, state->options, "run --defrag-timeout=%lldm",
                    longer_timeout_minutes(state, member));
    else
        dfg_suggest(why, state->options, "run");
}

static enum dfg_verdict fail(struct dfg_state *state, struct dfg_member *member,
                             const struct dfg_call *call)
{
    struct defrag_error *why = state->why;
    bool left = dfg_session_cancel_level(&state->session) == DFG_CANCEL_IMMEDIATE;
    bool timed_out = call->fault == DFG_FAULT_TIMEOUT;

    if (left)
        dfg_fail(why, DEFRAG_ECANCELLED,
                 "left at once: the defragmentation of %s may still be running", member->name);
    else if (timed_out)
        dfg_fail(why, DEFRAG_EFAILED,
                 "%s did not finish within --defrag-timeout (%s), and may still be running",
                 member->name, DFG_TIME(state->settings->defrag_timeout));
    else
        dfg_fail(why, DEFRAG_EFAILED, "the defragmentation of %s failed%s: %s", member->name,
                 call->fault == DFG_FAULT_UNCERTAIN ? ", or may still be running" : "",
                 call->cause);
    advise(state, member, left ? DFG_FAULT_NONE : call->fault);
    dfg_fail_member(state, member, timed_out ? DFG_TIMED_OUT : DFG_RPC_ERROR);
    return left ? dfg_end(state, DFG_CANCELLED) : DFG_END;
}

static void await_pause(struct dfg_state *state, struct dfg_call *call,
                        const struct dfg_member *member)
{
    struct dfg_session *session = &state->session;
    bool told = false;

    while (!dfg_await_until(session, call, 1, dfg_uptime(session) + CHECK_LEADER_EVERY) &&
           dfg_session_cancel_level(session) != DFG_CANCEL_IMMEDIATE) {
        if (dfg_session_cancel_level(session) == DFG_CANCEL_GRACEFUL && !told) {
            dfg_emit(&state->caller, DEFRAG_EVENT_STEP, member->name,
                     "stopping once it has finished; a second signal leaves at once");
            told = true;
        }
        unseat_if_elected(state, member);
    }
    dfg_call_drop(session, call);
}

static void send_and_await(struct dfg_state *state, struct dfg_call *call,
                           const struct dfg_member *member)
{
    const struct dfg_record *record = &member->record;

    call->timeout_ms = state->settings->defrag_timeout;
    call->own_connection = true;
    dfg_call_start(&state->session, call);
    /* The observer may block on a full pipe. By then the call must be on its way, or time out. */
    dfg_await_until(&state->session, call, 1, call->started_at + 1);
    dfg_emit(&state->caller, DEFRAG_EVENT_STEP, member->name,
             "defragmenting %s (%s); expect a pause of %s to %s", DFG_SIZE(record->size_before),
             dfg_reason_phrase(record->reason), DFG_TIME(record->forecast.low_ms),
             DFG_TIME(record->forecast.high_ms));
    if (member->late_metrics)
        dfg_report_warn(state->report, &state->caller,
                        "the metrics of %s came too late to show whether a backup was running",
                        member->name);
    dfg_begin(&state->session, member, record->forecast.pause_ms, "defragmenting");
    await_pause(state, call, member);
}

static void succeed(struct dfg_state *state, struct dfg_member *member, const struct dfg_call *call)
{
    struct dfg_record *record = &member->record;

    dfg_local_disk_sync(&state->session, state->options->connection.host_root, member);
    record->outcome = DEFRAG_DEFRAGMENTED;
    record->order = ++state->progress.touched;
    member->killed = false;
    record->pause_ms = call->ended_at - call->started_at;
    record->finished_at = state->session.world->date(state->session.world);
    state->progress.rest_ms = dfg_rest_after(record->pause_ms, state->cluster, state->settings);
    state->progress.caller_agreed = false;
    state->unsent = 0;
    state->inflight_met = 0;
}

/* Waits for the barrier while the probe is good. If etcd refuses it, we go on without knowing. */
static bool is_done_compacting(struct dfg_state *state, const struct dfg_member *member,
                               const struct dfg_call *barrier)
{
    dfg_await_until(&state->session, barrier, 1, state->session.probed_at + DFG_PROBE_GOOD_FOR);

    enum dfg_fault fault = dfg_barrier_fault(barrier, member, state->why);
    if (fault == DFG_FAULT_TIMEOUT)
        state->report->reason = DFG_COMPACTION_RUNNING;
    return fault != DFG_FAULT_UNSENT && !dfg_may_have_started(fault);
}

/* The last things before the call, side by side. *claim is the inflight key's revision, or 0. */
static bool prepare(int64_t *claim, struct dfg_state *state, const struct dfg_member *member)
{
    struct dfg_session *session = &state->session;
    bool locked = state->progress.lease && !dfg_cluster_full(state->cluster);
    struct dfg_call barrier;

    dfg_barrier_start(state, &barrier, member, state->options->connection.command_timeout);

    bool ready = (!locked || dfg_inflight_claim(claim, session, member, state->why)) &&
                 dfg_check_probe_age(state) && is_done_compacting(state, member, &barrier);
    dfg_call_drop(session, &barrier);
    return ready && dfg_check_probe_age(state) &&
           dfg_session_cancel_level(session) == DFG_NOT_CANCELLED;
}

static enum dfg_verdict judge(struct dfg_state *state, struct dfg_member *member,
                              const struct dfg_call *call)
{
    if (!call->fault) {
        succeed(state, member, call);
        return DFG_NEXT;
    }
    if (call->fault != DFG_FAULT_UNSENT || ++state->unsent > MAX_RETRIES)
        return fail(state, member, call);
    dfg_fail(state->why, DEFRAG_EDEFERRED, "the call did not reach %s: %s", member->name,
             call->cause);
    return DFG_RETRY;
}

enum dfg_verdict dfg_defragment(struct dfg_state *state)
{
    struct dfg_member *member = dfg_step_member(state);
    struct dfg_session *session = &state->session;
    struct dfg_call call = dfg_call_to(session, member->url, DFG_RPC_DEFRAGMENT, NULL);
    struct defrag_error ignored;
    int64_t claim = 0;

    if (!dfg_routes_confirm(session, member)) {
        dfg_fail(state->why, DEFRAG_EDEFERRED, "%s no longer leads to %s alone", member->url,
                 member->name);
        member->url[0] = '\0';
        return DFG_RETRY;
    }

    bool safe = prepare(&claim, state, member);
    session->busy = member->id;
    if (safe)
        send_and_await(state, &call, member);

    enum dfg_verdict verdict = safe ? judge(state, member, &call) : DFG_RETRY;
    if (claim && call.fault == DFG_FAULT_UNCERTAIN && !member->seen.defrags.started_at &&
        dfg_session_cancel_level(session) != DFG_CANCEL_IMMEDIATE)
        dfg_inflight_note_break(session, member, claim);
    if (verdict == DFG_NEXT)
        dfg_killed_clear(session, member);
    if (dfg_may_have_started(call.fault))
        member->seen.health = DEFRAG_FROZEN;
    else if (claim)
        state->may_retake_lock = dfg_inflight_clear(session, claim, &ignored) && safe;
    session->busy = 0;
    return verdict;
}
