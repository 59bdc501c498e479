/* The one call that freezes a member. A timeout does not stop the server, so it is never sent
 * twice unless it is known not to have started. */
#include "sweep/steps.h"

#include "core/forecast.h"
#include "etcd/local_disk.h"
#include "report/suggest.h"
#include "sweep/barrier.h"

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
        dfg_unseat_if_elected(state, member);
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
