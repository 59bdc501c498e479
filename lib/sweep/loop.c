/* The loop: look, ask the core for one step, take it. */
#include "sweep/state.h"

#include "core/drain.h"
#include "etcd/members.h"
#include "report/advice.h"

#include <string.h>

#define FIRST_BACKOFF 50
#define LONGEST_BACKOFF (2 * DFG_SECOND)
#define SHORTEST_SECOND_PROBE 100
#define SECOND_PROBE_SPREAD 600

struct waiting {
    int64_t since; /* DFG_UNKNOWN while we are not. */
    int64_t backoff;
    char said[48];
};

static int64_t random_below(struct dfg_state *state, int64_t bound)
{
    struct dfg_world *world = state->session.world;

    return (int64_t)(world->random(world) % (uint64_t)bound);
}

/* Any call that needs root would do. This one changes nothing. */
enum dfg_verdict dfg_authorise(struct dfg_state *state)
{
    const struct dfg_connection *connection = state->session.connection;
    const struct dfg_member *member = dfg_healthy_voter(&state->session, 0);

    /* With no name to give, the look has already shown that authentication is off. */
    state->progress.authorised = !connection->user && !connection->tls.cert;
    if (state->progress.authorised)
        return DFG_NEXT;
    if (!member) {
        dfg_fail(state->why, DEFRAG_EDEFERRED, "no member is healthy");
        return DFG_RETRY;
    }

    struct dfg_call call = dfg_call_to(&state->session, member->url, DFG_RPC_ROLE_LIST, NULL);
    enum dfg_fault fault = dfg_perform(&state->session, &call);
    if (fault == DFG_FAULT_FORBIDDEN || fault == DFG_FAULT_BAD_LOGIN) {
        dfg_fail_access(state->why, &state->session, &call);
        return dfg_end(state, DFG_ACCESS_DENIED);
    }
    state->progress.authorised = !fault;
    if (fault)
        dfg_fail(state->why, DEFRAG_EDEFERRED, "cannot check our rights through %s: %s",
                 member->name, call.cause);
    return fault ? DFG_RETRY : DFG_NEXT;
}

static enum dfg_verdict take_lock(struct dfg_state *state)
{
    dfg_begin(&state->session, NULL, 0, "taking the lock");
    if (!dfg_lock_take(&state->session, state->why))
        return DFG_RETRY;
    state->progress.lease = state->session.lock.lease;
    state->progress.watching_sizes = false;
    dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL, "took the lock");
    return DFG_NEXT;
}

static enum dfg_verdict probe_twice(struct dfg_state *state)
{
    dfg_report_warn(
        state->report, &state->caller,
        "no lock can be taken while the cluster is full, so keeping other runners out is "
        "best effort: start no second one");
    state->progress.probed_twice = state->progress.watching_sizes = true;

    int64_t ms = SHORTEST_SECOND_PROBE + random_below(state, SECOND_PROBE_SPREAD);
    dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL,
             "watching for another runner: looking again in %s", DFG_TIME(ms));
    dfg_begin(&state->session, NULL, 0, "watching for another runner");
    dfg_sleep(&state->session, ms);
    return DFG_NEXT;
}

static enum dfg_verdict ask_caller(struct dfg_state *state)
{
    state->progress.caller_agreed = true;
    if (!state->hooks.may_go_on || state->hooks.may_go_on(state->hooks.context, state->report))
        return DFG_NEXT;
    return dfg_end(state, DFG_CANCELLED);
}

static enum dfg_verdict rest(struct dfg_state *state)
{
    int64_t ms = state->progress.rest_ms;
    int64_t left = state->options->sweep.deadline - state->progress.elapsed_ms;

    state->progress.rest_ms = 0;
    dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL, "resting for %s", DFG_TIME(ms));
    dfg_begin(&state->session, NULL, ms, "resting");
    dfg_sleep(&state->session, ms < left ? ms : left);
    return DFG_NEXT;
}

/* The steps that hurt if a member has failed since the gate. */
static bool needs_fresh_look(enum dfg_step_kind kind)
{
    return kind == DFG_STEP_COMPACT || kind == DFG_STEP_HAND_OVER || kind == DFG_STEP_DEFRAGMENT ||
           kind == DFG_STEP_BEFORE_MEMBER;
}

static enum dfg_verdict take_step(struct dfg_state *state, struct dfg_step step)
{
    struct dfg_member *member =
        step.member ? dfg_cluster_find(state->cluster, step.member->id) : NULL;

    state->reason = step.reason ? step.reason : DFG_CLUSTER_NOT_HEALTHY;
    state->session.membership_fixed |= step.kind >= DFG_STEP_LOCK && step.kind != DFG_STEP_REFRESH;
    if (needs_fresh_look(step.kind) && !dfg_look_is_fresh(state))
        return DFG_RETRY;
    switch (step.kind) {
    case DFG_STEP_DONE:
        return dfg_end(state, DFG_COMPLETE);
    case DFG_STEP_STOP:
        return member ? dfg_fail_member(state, member, step.reason) : DFG_END;
    case DFG_STEP_WAIT:
        return DFG_RETRY;
    case DFG_STEP_AUTHORISE:
        return dfg_authorise(state);
    case DFG_STEP_CLEAR_INFLIGHT:
        return dfg_clear_inflight(state);
    case DFG_STEP_LOCK:
        state->reason = DFG_QUEUED;
        return take_lock(state);
    case DFG_STEP_PROBE_TWICE:
        return probe_twice(state);
    case DFG_STEP_ASK_CALLER:
        return ask_caller(state);
    case DFG_STEP_COMPACT:
        return dfg_compact(state);
    case DFG_STEP_REFRESH:
        return dfg_refresh(state);
    case DFG_STEP_REST:
        return rest(state);
    case DFG_STEP_HAND_OVER:
        return dfg_hand_over(state, member, step.successor);
    case DFG_STEP_DEFRAGMENT:
        return dfg_defragment(state, member);
    case DFG_STEP_BEFORE_MEMBER:
        return dfg_before_member(state, member);
    case DFG_STEP_AFTER_MEMBER:
        return dfg_after_member(state);
    case DFG_STEP_RESTORE_MEMBER:
        return dfg_restore_member(state, member);
    case DFG_STEP_DISARM:
        return dfg_disarm(state);
    }
    return DFG_END;
}

/* The end of a message may hold a time that differs on each look, so only its start is compared. */
static void say_why(struct dfg_state *state, struct waiting *waiting, int64_t left)
{
    const char *message = state->why->message;

    dfg_begin(&state->session, NULL, 0, "waiting: %s", message);
    state->session.activity.since = waiting->since;
    if (left <= 0 || strncmp(message, waiting->said, sizeof(waiting->said) - 1) == 0)
        return;
    memcpy(waiting->said, message, sizeof(waiting->said) - 1);
    dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL, "waiting up to %s: %s", DFG_TIME(left),
             message);
}

static int64_t allowed_wait(const struct dfg_state *state)
{
    bool begun = state->progress.touched > 0 || state->progress.handovers > 0;

    return begun && state->hooks.wait_once_begun > state->options->sweep.wait
               ? state->hooks.wait_once_begun
               : state->options->sweep.wait;
}

/* Returns false once --wait or --deadline is used up. Even --wait=0 gets one more look, since a
 * step that failed, such as a lost race for the lock, is best explained by what that shows. */
static bool wait_a_little(struct dfg_state *state, struct waiting *waiting, bool step_failed)
{
    int64_t now = dfg_uptime(&state->session);
    bool first = waiting->since == DFG_UNKNOWN;

    if (first)
        *waiting = (struct waiting){ .since = now, .backoff = FIRST_BACKOFF };

    int64_t patience = waiting->since + allowed_wait(state) - now;
    int64_t time_left = dfg_time_left(state);
    int64_t left = patience < time_left ? patience : time_left;
    int64_t pause = waiting->backoff / 2 + random_below(state, waiting->backoff / 2);
    if (left <= 0 && !(first && step_failed)) {
        if (time_left <= 0)
            state->reason = DFG_DEADLINE_EXCEEDED;
        if (now - waiting->since >= DFG_SECOND)
            dfg_append(state->why->message, sizeof(state->why->message), " (waited %s)",
                       DFG_TIME(now - waiting->since));
        return false;
    }
    say_why(state, waiting, left);
    dfg_sleep(&state->session, pause < left ? pause : left);
    if (waiting->backoff < LONGEST_BACKOFF)
        waiting->backoff *= 2;
    if (state->progress.touched == 0)
        state->progress.probed_twice = false;
    return true;
}

static void report_member(struct dfg_state *state, const struct dfg_member *member)
{
    const struct dfg_record *record = &member->record;

    if (record->size_after == DFG_UNKNOWN)
        dfg_emit(&state->caller, DEFRAG_EVENT_STEP, member->name,
                 "defragmented in %s; its new size cannot be read", DFG_TIME(record->pause_ms));
    else
        dfg_emit(&state->caller, DEFRAG_EVENT_STEP, member->name, "defragmented in %s: %s to %s%s",
                 DFG_TIME(record->pause_ms), DFG_SIZE(record->size_before),
                 DFG_SIZE(record->size_after),
                 record->size_after > record->size_before ? " (it grew)" : "");
    if (state->hooks.member_done)
        state->hooks.member_done(state->hooks.context, state->report);
}

/* Whether the step is progress, after which --wait counts anew. */
static bool is_milestone(enum dfg_step_kind kind)
{
    return kind == DFG_STEP_DEFRAGMENT || kind == DFG_STEP_COMPACT || kind == DFG_STEP_REST ||
           kind == DFG_STEP_HAND_OVER || kind == DFG_STEP_DISARM;
}

/* A step that touched nothing leaves the last look as good as it was. */
static bool needs_new_probe(const struct dfg_state *state, enum dfg_step_kind kind)
{
    return kind != DFG_STEP_AUTHORISE && (kind != DFG_STEP_ASK_CALLER || state->hooks.may_go_on);
}

static void loop(struct dfg_state *state)
{
    struct waiting waiting = { .since = DFG_UNKNOWN };

    for (;;) {
        struct dfg_step step =
            dfg_next_step(state->cluster, &state->progress, state->options, state->why);

        if (dfg_session_cancel_level(&state->session) != DFG_NOT_CANCELLED &&
            step.kind != DFG_STEP_DONE) {
            state->reason = DFG_CANCELLED;
            return;
        }

        enum dfg_verdict verdict = take_step(state, step);
        if (verdict == DFG_END)
            return;
        if (verdict == DFG_RETRY && !wait_a_little(state, &waiting, step.kind != DFG_STEP_WAIT))
            return;
        if (verdict == DFG_RETRY &&
            dfg_session_cancel_level(&state->session) != DFG_NOT_CANCELLED) {
            state->reason = DFG_CANCELLED;
            return;
        }
        if (verdict == DFG_NEXT && is_milestone(step.kind))
            waiting.since = DFG_UNKNOWN;
        if (verdict == DFG_NEXT)
            dfg_begin(&state->session, NULL, 0, "looking at the members");
        if ((verdict == DFG_RETRY || needs_new_probe(state, step.kind)) && !dfg_observe(state))
            return;
        if (verdict == DFG_NEXT && step.kind == DFG_STEP_DEFRAGMENT)
            report_member(state, step.member);
    }
}

void dfg_run(struct dfg_state *state)
{
    dfg_warn_of_sweep(state);
    state->progress.calls_hooks = dfg_has_before_hook(&state->options->sweep.hooks) ||
                                  dfg_has_after_hook(&state->options->sweep.hooks);
    loop(state);
    dfg_end_drain(state);
    dfg_begin(&state->session, NULL, 0, "freeing the lock");
    if (!dfg_lock_release(&state->session))
        dfg_report_warn(state->report, &state->caller,
                        "the lock could not be freed; it lapses within 60s");
    dfg_confirm_compaction(state);
    if (state->progress.lease && !state->session.lock.lease)
        state->cluster->lock = (struct dfg_marker){ 0 };
    DFG_EACH_MEMBER (member, state->cluster)
        if (member->record.outcome == DEFRAG_DEFRAGMENTED &&
            member->record.size_after == DFG_UNKNOWN)
            member->record.reason = DFG_AFTER_SIZE_UNAVAILABLE;
    dfg_conclude_run(state);
    dfg_report_failed_restore(state);
}
