/* run: the loop. Probe the members, ask the core for one step, take it, and start again. */
#include "sweep/commands.h"

#include "core/drain.h"
#include "report/obstacles.h"
#include "report/verdict.h"
#include "report/warnings.h"
#include "sweep/steps.h"
#include "sweep/survey.h"

#include <string.h>

#define FIRST_BACKOFF 50
#define LONGEST_BACKOFF (2 * DFG_SECOND)

enum {
    COMMITS = 1,  /* From this step on, a change of membership ends the sweep. */
    GATED = 2,    /* It does harm if a member has failed, so it needs a fresh probe. */
    PROGRESS = 4, /* After it, --wait counts from zero again. */
};

static const struct {
    enum defrag_step shown_as;
    unsigned traits;
} steps[] = {
    [DFG_STEP_DONE] = { DEFRAG_STEP_PROBE, 0 },
    [DFG_STEP_STOP] = { DEFRAG_STEP_PROBE, 0 },
    [DFG_STEP_WAIT] = { DEFRAG_STEP_WAIT, 0 },
    [DFG_STEP_AUTHORISE] = { DEFRAG_STEP_CONNECT, 0 },
    [DFG_STEP_CLEAR_INFLIGHT] = { DEFRAG_STEP_WAIT, 0 },
    [DFG_STEP_LOCK] = { DEFRAG_STEP_LOCK, COMMITS },
    [DFG_STEP_PROBE_TWICE] = { DEFRAG_STEP_LOCK, COMMITS },
    [DFG_STEP_AWAIT_TURN] = { DEFRAG_STEP_WAIT, PROGRESS },
    [DFG_STEP_ASK_CALLER] = { DEFRAG_STEP_OTHER, COMMITS },
    [DFG_STEP_SURVEY] = { DEFRAG_STEP_PROBE, PROGRESS },
    [DFG_STEP_DELETE_EVENTS] = { DEFRAG_STEP_COMPACT, COMMITS | GATED | PROGRESS },
    [DFG_STEP_SNAPSHOT] = { DEFRAG_STEP_SNAPSHOT, COMMITS | GATED | PROGRESS },
    [DFG_STEP_COMPACT] = { DEFRAG_STEP_COMPACT, COMMITS | GATED | PROGRESS },
    [DFG_STEP_REFRESH] = { DEFRAG_STEP_REFRESH, 0 },
    [DFG_STEP_REST] = { DEFRAG_STEP_REST, COMMITS | PROGRESS },
    [DFG_STEP_HAND_OVER] = { DEFRAG_STEP_HAND_OVER, COMMITS | GATED | PROGRESS },
    [DFG_STEP_BEFORE_MEMBER] = { DEFRAG_STEP_BEFORE_MEMBER, COMMITS | GATED },
    [DFG_STEP_DEFRAGMENT] = { DEFRAG_STEP_DEFRAGMENT, COMMITS | GATED | PROGRESS },
    [DFG_STEP_AFTER_MEMBER] = { DEFRAG_STEP_AFTER_MEMBER, COMMITS },
    [DFG_STEP_RESTORE_MEMBER] = { DEFRAG_STEP_AFTER_MEMBER, COMMITS },
    [DFG_STEP_DISARM] = { DEFRAG_STEP_DISARM, COMMITS | PROGRESS },
};

struct waiting {
    int64_t since; /* DFG_UNKNOWN while we are not waiting. */
    int64_t backoff;
    char said[48];
};

static enum dfg_verdict ask_caller(struct dfg_state *state)
{
    if (state->hooks.must_wait &&
        state->hooks.must_wait(state->hooks.context, state->report, state->why))
        return DFG_RETRY;
    state->progress.caller_agreed = true;
    if (!state->hooks.may_go_on || state->hooks.may_go_on(state->hooks.context, state->report))
        return DFG_NEXT;
    return dfg_end(state, DFG_CANCELLED);
}

static enum dfg_verdict rest(struct dfg_state *state)
{
    int64_t ms = state->progress.rest_ms;
    int64_t left = state->settings->deadline - state->progress.elapsed_ms;

    state->progress.rest_ms = 0;
    dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL, "resting for %s", DFG_TIME(ms));
    dfg_begin(&state->session, NULL, ms, "resting");
    dfg_sleep(&state->session, ms < left ? ms : left);
    return DFG_NEXT;
}

static enum dfg_verdict take_step(struct dfg_state *state, struct dfg_step step)
{
    struct dfg_member *member =
        step.member ? dfg_cluster_find(state->cluster, step.member->id) : NULL;

    state->report->reason = step.reason ? step.reason : DFG_CLUSTER_NOT_HEALTHY;
    state->session.membership_fixed |= (steps[step.kind].traits & COMMITS) != 0;
    state->caller.step = steps[step.kind].shown_as;
    if (step.obstacle)
        dfg_explain_obstacle(state->why, step, state->cluster, state->options);
    if ((steps[step.kind].traits & GATED) && !dfg_check_probe_age(state))
        return DFG_RETRY;
    switch (step.kind) {
    case DFG_STEP_DONE:
        return dfg_end(state, DFG_COMPLETE);
    case DFG_STEP_STOP:
        return step.obstacle == DFG_LEADER_RETURNS ? dfg_fail_member(state, member, step.reason)
                                                   : DFG_END;
    case DFG_STEP_WAIT:
        return DFG_RETRY;
    case DFG_STEP_AUTHORISE:
        return dfg_authorise(state);
    case DFG_STEP_CLEAR_INFLIGHT:
        return dfg_clear_inflight(state);
    case DFG_STEP_LOCK:
        state->report->reason = DFG_QUEUED;
        return dfg_take_lock(state);
    case DFG_STEP_PROBE_TWICE:
        return dfg_probe_twice(state);
    case DFG_STEP_AWAIT_TURN:
        return dfg_await_turn(state, member);
    case DFG_STEP_ASK_CALLER:
        return ask_caller(state);
    case DFG_STEP_SURVEY:
        dfg_survey_contents(state);
        dfg_survey_history_before_rescue(state);
        return DFG_NEXT;
    case DFG_STEP_DELETE_EVENTS:
        return dfg_delete_events(state);
    case DFG_STEP_SNAPSHOT:
        return dfg_save_snapshot(state);
    case DFG_STEP_COMPACT:
        return dfg_compact(state);
    case DFG_STEP_REFRESH:
        return dfg_refresh(state);
    case DFG_STEP_REST:
        return rest(state);
    case DFG_STEP_HAND_OVER:
        return dfg_check_drain(state, member) ? dfg_hand_over(state, member, step.successor)
                                              : DFG_END;
    case DFG_STEP_DEFRAGMENT:
        return dfg_defragment(state, member);
    case DFG_STEP_BEFORE_MEMBER:
        return dfg_before_member(state, member);
    case DFG_STEP_AFTER_MEMBER:
        return dfg_after_member(state, step.obstacle);
    case DFG_STEP_RESTORE_MEMBER:
        return dfg_restore_member(state, member);
    case DFG_STEP_DISARM:
        return dfg_disarm(state);
    }
    return DFG_END;
}

/* Logs each cause once. Only the start of a message is compared, since its end may hold a time. */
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

    return begun && state->hooks.wait_once_begun > state->settings->wait
               ? state->hooks.wait_once_begun
               : state->settings->wait;
}

/* Returns false once --wait or --deadline is used up. After a step has failed, even --wait=0 gets
 * one more probe, which explains the failure better: it names who won the lock, for example. */
static bool wait_a_little(struct dfg_state *state, struct waiting *waiting, bool step_failed)
{
    int64_t now = dfg_uptime(&state->session);
    bool first = waiting->since == DFG_UNKNOWN;

    if (first)
        *waiting = (struct waiting){ .since = now, .backoff = FIRST_BACKOFF };

    int64_t patience = waiting->since + allowed_wait(state) - now;
    int64_t time_left = dfg_time_left(state);
    int64_t left = patience < time_left ? patience : time_left;
    int64_t pause = waiting->backoff / 2 + dfg_random_below(state, waiting->backoff / 2);
    if (left <= 0 && !(first && step_failed)) {
        if (time_left <= 0)
            state->report->reason = DFG_DEADLINE_EXCEEDED;
        if (now - waiting->since >= DFG_SECOND)
            dfg_append(state->why->message, sizeof(state->why->message), " (waited %s)",
                       DFG_TIME(now - waiting->since));
        return false;
    }
    state->caller.step = DEFRAG_STEP_WAIT;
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

    state->caller.step = DEFRAG_STEP_DEFRAGMENT;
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

/* Returns false if the sweep must end. A step that touched nothing needs no new probe. */
static bool observe_after(struct dfg_state *state, enum dfg_step_kind kind)
{
    dfg_begin(&state->session, NULL, 0, "looking at the members");
    if (kind == DFG_STEP_AUTHORISE ||
        (kind == DFG_STEP_ASK_CALLER && !state->hooks.may_go_on && !state->hooks.must_wait))
        return true;
    return dfg_observe(state);
}

static bool is_cancelled(const struct dfg_state *state)
{
    return dfg_session_cancel_level(&state->session) != DFG_NOT_CANCELLED;
}

/* Returns false if the caller ends the run. */
static bool keep_progress(struct dfg_state *state, enum dfg_step_kind kind)
{
    return (kind != DFG_STEP_SNAPSHOT && kind != DFG_STEP_COMPACT) || !state->hooks.keep_progress ||
           state->hooks.keep_progress(state->hooks.context, &state->progress, state->compacting_to);
}

static void loop(struct dfg_state *state)
{
    struct waiting waiting = { .since = DFG_UNKNOWN };

    for (;;) {
        struct dfg_step step = dfg_next_step(state->cluster, &state->progress, state->settings);

        if (is_cancelled(state) && step.kind != DFG_STEP_DONE) {
            state->report->reason = DFG_CANCELLED;
            return;
        }

        enum dfg_verdict verdict = take_step(state, step);
        if (verdict == DFG_NEXT && !keep_progress(state, step.kind))
            verdict = dfg_end(state, DFG_CANCELLED);
        if (verdict == DFG_END)
            return;
        if (verdict == DFG_RETRY && !is_cancelled(state) &&
            !wait_a_little(state, &waiting, step.kind != DFG_STEP_WAIT))
            return;
        if (verdict == DFG_RETRY && is_cancelled(state)) {
            state->report->reason = DFG_CANCELLED;
            return;
        }
        if (verdict == DFG_NEXT && (steps[step.kind].traits & PROGRESS))
            waiting.since = DFG_UNKNOWN;
        if (!(verdict == DFG_NEXT ? observe_after(state, step.kind) : dfg_observe(state)))
            return;
        if (verdict == DFG_NEXT && step.kind == DFG_STEP_DEFRAGMENT)
            report_member(state, step.member);
    }
}

static void clean_up(struct dfg_state *state)
{
    state->caller.step = DEFRAG_STEP_AFTER_MEMBER;
    dfg_end_drain(state);
    state->caller.step = DEFRAG_STEP_LOCK;
    dfg_free_lock(state);
    state->caller.step = DEFRAG_STEP_PROBE;
    dfg_confirm_compaction(state);
    DFG_EACH_MEMBER (member, state->cluster)
        if (member->record.outcome == DEFRAG_DEFRAGMENTED &&
            member->record.size_after == DFG_UNKNOWN)
            member->record.reason = DFG_AFTER_SIZE_UNAVAILABLE;
}

static void conclude(struct dfg_state *state)
{
    bool complete = state->report->reason == DFG_COMPLETE;
    bool nospace = dfg_cluster_nospace(state->cluster);

    state->report->disarmed &= !nospace;
    if (complete) {
        state->history = (struct dfg_history){ 0 }; /* The run may have changed it. */
        if (nospace)
            dfg_survey_leftovers(state);
        dfg_survey_history(state);
    }
    dfg_warn_of_members(&state->advice, state->cluster);
    dfg_conclude_run(&state->advice);
    dfg_report_failed_restore(state);
}

void dfg_run(struct dfg_state *state)
{
    const struct dfg_sweep_settings *settings = state->settings;

    dfg_warn_of_sweep(&state->advice);
    if (state->hooks.resume)
        state->hooks.resume(state->hooks.context, &state->progress);
    if (!dfg_wants_contents(state->cluster, settings))
        dfg_survey_history_before_rescue(state);
    state->progress.began_read_only = dfg_cluster_nospace(state->cluster);
    state->progress.calls_hooks =
        dfg_has_before_hook(&settings->hooks) || dfg_puts_members_back(&settings->hooks);
    loop(state);
    clean_up(state);
    conclude(state);
}
