/* run: the loop. Probe the members, ask the core for one step, take it, and start again. */
#include "sweep/steps.h"

#include "core/cluster.h"
#include "report/obstacles.h"
#include "report/verdict.h"
#include "report/warnings.h"
#include "sweep/survey.h"

#define FIRST_BACKOFF 50
#define LONGEST_BACKOFF (2 * DFG_SECOND)

enum {
    COMMITS = 1,  /* From this step on, a change of membership ends the sweep. */
    FRESH = 2,    /* It does harm if a member has failed, so it needs a fresh probe. */
    PROGRESS = 4, /* After it, --wait counts from zero again. */
    KEPT = 8,     /* The caller is told, so that a later attempt does not repeat it. */
    PAUSES = 16,  /* It is a pause, or prepares one. */
    GATED = COMMITS | FRESH | PROGRESS,
};

/* What a wait is for. */
struct cause {
    enum dfg_step_kind kind;
    enum dfg_obstacle obstacle;
    enum dfg_reason reason;
    uint64_t member;
    enum defrag_health health;
};

struct waiting {
    int64_t since; /* DFG_UNKNOWN while we are not waiting. */
    int64_t backoff;
    struct cause said;
};

static enum dfg_verdict finish(struct dfg_state *state)
{
    return dfg_end(state, DFG_COMPLETE);
}

static enum dfg_verdict stop(struct dfg_state *state)
{
    return state->step.obstacle == DFG_LEADER_RETURNS
               ? dfg_fail_member(state, dfg_step_member(state), state->step.reason)
               : DFG_END;
}

static enum dfg_verdict try_later(struct dfg_state *state)
{
    (void)state;
    return DFG_RETRY;
}

static enum dfg_verdict survey(struct dfg_state *state)
{
    dfg_survey_contents(state);
    dfg_survey_history_before_rescue(state);
    return DFG_NEXT;
}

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

static const struct {
    enum defrag_step shown_as;
    unsigned traits;
    dfg_action *take;
} steps[] = {
#define ROW(name, shown_as, traits, take, assumed)                                                 \
    [name] = { DEFRAG_STEP_##shown_as, traits, take },
    DFG_STEPS(ROW)
#undef ROW
};

static enum dfg_verdict take_step(struct dfg_state *state, struct dfg_step step)
{
    state->step = step;
    state->report->reason = step.reason ? step.reason : DFG_CLUSTER_NOT_HEALTHY;
    state->session.membership_fixed |= (steps[step.kind].traits & COMMITS) != 0;
    state->caller.step = steps[step.kind].shown_as;
    if (step.obstacle)
        dfg_explain_obstacle(state->why, step, state->cluster, state->options);
    if (steps[step.kind].traits & PAUSES)
        dfg_warn_of_pauses(&state->advice);
    if ((steps[step.kind].traits & FRESH) && !dfg_check_probe_age(state))
        return DFG_RETRY;
    return steps[step.kind].take(state);
}

static struct cause cause_of_wait(const struct dfg_state *state)
{
    const struct dfg_step *step = &state->step;
    struct cause cause = { .kind = step->kind,
                           .obstacle = step->obstacle,
                           .reason = state->report->reason };

    if (step->member) {
        cause.member = step->member->id;
        cause.health = step->member->seen.health;
    }
    return cause;
}

static bool is_same_cause(struct cause one, struct cause other)
{
    return one.kind == other.kind && one.obstacle == other.obstacle && one.reason == other.reason &&
           one.member == other.member && one.health == other.health;
}

/* Logs each cause once. */
static void say_why(struct dfg_state *state, struct waiting *waiting, int64_t left)
{
    const char *message = state->why->message;

    dfg_begin(&state->session, NULL, 0, "waiting: %s", message);
    state->session.activity.since = waiting->since;
    if (left <= 0 || is_same_cause(cause_of_wait(state), waiting->said))
        return;
    waiting->said = cause_of_wait(state);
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
    return !(steps[kind].traits & KEPT) || !state->hooks.keep_progress ||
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
