/* The one call that freezes a member. A timeout does not stop the server, so it is never sent
 * twice unless it is known not to have started. */
#include "sweep/state.h"

#include "core/forecast.h"

#define MAX_RETRIES 3
/* The gate speaks of a moment. After this long, it must be passed again. */
#define LOOK_GOOD_FOR (3 * DFG_SECOND)
#define CHECK_LEADER_EVERY 500

enum dfg_verdict dfg_fail_member(struct dfg_state *state, struct dfg_member *member,
                                 enum dfg_reason reason)
{
    member->record.outcome = DFG_FAILED;
    member->record.reason = reason;
    member->record.turn = ++state->progress.turns;
    member->record.finished_at = state->session.world->date(state->session.world);
    return dfg_end(state, DFG_MEMBER_FAILED);
}

static enum dfg_verdict fail(struct dfg_state *state, struct dfg_member *member,
                             const struct dfg_call *call)
{
    struct defrag_error *why = state->why;
    bool left = dfg_urge(&state->session) == DFG_LEAVE_NOW;
    bool timed_out = call->fault == DFG_FAULT_TIMEOUT;

    if (left)
        dfg_fail(why, DEFRAG_ECANCELLED,
                 "left at once: the defragmentation of %s may still be running", member->name);
    else if (timed_out)
        dfg_fail(why, DEFRAG_EFAILED,
                 "%s did not finish within --defrag-timeout (%s), and may still be running",
                 member->name, DFG_TIME(state->options->defrag_timeout));
    else
        dfg_fail(why, DEFRAG_EFAILED, "the defragmentation of %s failed%s: %s", member->name,
                 call->fault == DFG_FAULT_UNCERTAIN ? ", or may still be running" : "",
                 call->cause);
    if (timed_out)
        dfg_hint(why, "A backup that is reading from it keeps it frozen until the backup ends.");
    else if (call->fault == DFG_FAULT_UNCERTAIN && !left)
        dfg_hint(why,
                 "If it has crashed, look into its log, and for a full disk: it needed %s free.",
                 DFG_SIZE(member->record.forecast.disk_needed));
    if (call->fault == DFG_FAULT_DISK_FULL) {
        dfg_hint(why,
                 "Its disk is full, and it needs %s free. Remove any db.tmp.* left in member/snap,",
                 DFG_SIZE(member->record.forecast.disk_needed));
        dfg_hint(why, "or restart it, which does the same. Then make room, and finish with:");
    } else {
        dfg_hint(why, "Once %s is healthy, finish with:", member->name);
    }
    dfg_suggest(why, state->options, "run");
    dfg_fail_member(state, member, timed_out ? DFG_TIMED_OUT : DFG_RPC_ERROR);
    return left ? dfg_end(state, DFG_CANCELLED) : DFG_END;
}

static void await_pause(struct dfg_state *state, struct dfg_call *call,
                        const struct dfg_member *member)
{
    struct dfg_session *session = &state->session;
    bool told = false;

    while (!dfg_await_until(session, call, 1, dfg_uptime(session) + CHECK_LEADER_EVERY) &&
           dfg_urge(session) != DFG_LEAVE_NOW) {
        if (dfg_urge(session) == DFG_FINISH_UP && !told) {
            dfg_emit(state->options, DEFRAG_EVENT_STEP, member->name,
                     "stopping once it has finished; a second signal leaves at once");
            told = true;
        }
        dfg_unseat_if_elected(state, member);
    }
    dfg_call_drop(session, call);
}

static void send_and_await(struct dfg_state *state, struct dfg_call *call,
                           const struct dfg_member *member)
{
    const struct dfg_record *record = &member->record;

    call->timeout_ms = state->options->defrag_timeout;
    call->own_connection = true;
    dfg_call_start(&state->session, call);
    /* The observer may block on a full pipe. By then the call must be on its way, or time out. */
    dfg_await_until(&state->session, call, 1, call->started_at + 1);
    dfg_emit(state->options, DEFRAG_EVENT_STEP, member->name,
             "defragmenting %s (%s); expect a pause of %s to %s", DFG_SIZE(record->size_before),
             dfg_reason_phrase(record->reason), DFG_TIME(record->forecast.low_ms),
             DFG_TIME(record->forecast.high_ms));
    dfg_begin(&state->session, member, record->forecast.pause_ms, "defragmenting");
    await_pause(state, call, member);
}

static void succeed(struct dfg_state *state, struct dfg_member *member, const struct dfg_call *call)
{
    struct dfg_record *record = &member->record;

    record->outcome = DFG_DEFRAGMENTED;
    record->turn = ++state->progress.turns;
    record->pause_ms = call->ended_at - call->started_at;
    record->finished_at = state->session.world->date(state->session.world);
    state->progress.rest_ms = dfg_rest_after(record->pause_ms, state->cluster, state->options);
    state->progress.announced = false;
    state->unsent = 0;
}

static bool is_still_safe(struct dfg_state *state)
{
    if (dfg_urge(&state->session) == DFG_GO_ON &&
        dfg_uptime(&state->session) - state->session.looked_at <= LOOK_GOOD_FOR)
        return true;
    dfg_fail(state->why, DEFRAG_EDEFERRED,
             "the cluster is too slow: over %s passed between the gate and the call",
             DFG_TIME(LOOK_GOOD_FOR));
    return false;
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

enum dfg_verdict dfg_defragment(struct dfg_state *state, struct dfg_member *member)
{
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
    if (state->progress.lease && !dfg_cluster_full(state->cluster) &&
        !dfg_inflight_claim(&claim, session, member, state->why))
        return DFG_RETRY;

    bool safe = is_still_safe(state);
    session->busy = member->id;
    if (safe)
        send_and_await(state, &call, member);

    bool may_be_running = call.fault >= DFG_FAULT_TIMEOUT && call.fault <= DFG_FAULT_TOO_BIG;
    if (may_be_running)
        member->seen.health = DFG_FROZEN;
    else if (claim)
        state->may_retake_lock = dfg_inflight_clear(session, claim, &ignored) && safe;
    session->busy = 0;
    return safe ? judge(state, member, &call) : DFG_RETRY;
}
