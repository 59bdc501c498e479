/* The steps before and after a member: --drain, the hooks, and the key that says whom those may
 * have left drained. */
#include "sweep/steps.h"

#include "core/cluster.h"
#include "report/suggest.h"
#include "sweep/hooks.h"

/* A connection is closed once it has been idle for a time, which falls to nothing while we move
 * them. So even a busy one goes in about the longest gap that it has. */
#define FIRST_IDLE_MS 100
#define LONGEST_MOVE (4 * DFG_SECOND)
#define MOVE_EVERY_MS 2

static void add_peers(struct dfg_detour_ends *ends, const struct dfg_cluster *cluster, bool leader)
{
    DFG_EACH_MEMBER (peer, cluster)
        if (peer != ends->member && (peer->id == cluster->leader) == leader && !peer->learner &&
            peer->seen.health == DEFRAG_HEALTHY)
            ends->peers[ends->peer_count++] = peer;
}

static void close_detour(struct dfg_drain *drain)
{
    if (drain->detour.close)
        drain->detour.close(&drain->detour);
    drain->detour = (struct dfg_detour){ 0 };
    drain->stand_in = NULL;
}

/* The leader is the best peer, as it is never behind. On failure, *cause says why. */
static bool open_detour(struct dfg_state *state, const struct dfg_member *member,
                        struct defrag_error *cause)
{
    const struct dfg_detour *simulated = state->settings->hooks.detour;
    struct dfg_drain *drain = &state->drain;
    struct dfg_detour_ends ends = { .member = member,
                                    .connection = state->session.connection,
                                    .dial_timeout = state->options->connection.dial_timeout };

    add_peers(&ends, state->cluster, true);
    add_peers(&ends, state->cluster, false);
    if (ends.peer_count == 0) {
        dfg_fail(cause, DEFRAG_EDEFERRED, "this node reaches no healthy peer at a client URL");
        return false;
    }
    drain->detour = simulated ? *simulated : dfg_kernel_detour;
    if (drain->detour.open(&drain->detour, &ends, cause))
        drain->stand_in = ends.peers[0];
    else
        close_detour(drain);
    return drain->stand_in != NULL;
}

static void move_clients(struct dfg_state *state, enum dfg_cancel_level stop_at)
{
    struct dfg_session *session = &state->session;
    struct dfg_detour *detour = &state->drain.detour;
    int64_t deadline = dfg_uptime(session) + LONGEST_MOVE;

    while (detour->left > 0 && !dfg_session_must_stop(session, stop_at)) {
        int64_t now = dfg_uptime(session);
        int64_t left = now < deadline ? deadline - now : 0;

        detour->move(detour, FIRST_IDLE_MS * left * left / (LONGEST_MOVE * LONGEST_MOVE));
        if (detour->left > 0)
            dfg_wait_once(session, now + MOVE_EVERY_MS);
    }
}

static bool lead_away(struct dfg_state *state, const struct dfg_member *member,
                      struct defrag_error *cause)
{
    struct dfg_drain *drain = &state->drain;
    size_t *count = &drain->detour.left;

    if (!drain->detour.turn(&drain->detour, true, cause)) {
        close_detour(drain);
        return false;
    }
    drain->led_away = *count > 0;
    if (drain->led_away)
        dfg_emit(&state->caller, DEFRAG_EVENT_STEP, member->name,
                 "draining: moving %zu connection%s to %s", *count, *count == 1 ? "" : "s",
                 drain->stand_in->name);
    else
        dfg_report_warn(state->report, &state->caller,
                        "--drain found no client of %s on loopback, and moves no others",
                        member->name);
    dfg_begin(&state->session, member, 0, "draining");
    move_clients(state, DFG_CANCEL_GRACEFUL);
    return true;
}

/* Whatever goes wrong here, closing the detour sends every client back. */
static void lead_back(struct dfg_state *state, const struct dfg_member *member)
{
    struct dfg_drain *drain = &state->drain;
    struct defrag_error ignored;

    if (drain->led_away && drain->detour.turn(&drain->detour, false, &ignored)) {
        dfg_emit(&state->caller, DEFRAG_EVENT_STEP, member->name, "moving its clients back");
        dfg_begin(&state->session, member, 0, "moving its clients back");
        move_clients(state, DFG_CANCEL_IMMEDIATE);
    }
    drain->led_away = false;
    close_detour(drain);
}

/* In a rescue the clients cannot write anyway, and waiting would only keep it so. */
static enum dfg_verdict cannot_drain(struct dfg_state *state, const struct dfg_member *member,
                                     const struct defrag_error *cause)
{
    if (dfg_session_cancel_level(&state->session) != DFG_NOT_CANCELLED)
        return dfg_end(state, DFG_CANCELLED);
    if (dfg_cluster_nospace(state->cluster)) {
        dfg_report_warn(state->report, &state->caller, "rescuing %s without --drain: %s",
                        member->name, cause->message);
        return DFG_NEXT;
    }
    dfg_fail(state->why, DEFRAG_EDEFERRED, "%s cannot be drained: %s", member->name,
             cause->message);
    if (*cause->hint)
        dfg_hint(state->why, "%s", cause->hint);
    dfg_hint(state->why, "Without --drain, its clients wait for as long as it is frozen.");
    return dfg_end(state, DFG_DRAIN_FAILED);
}

bool dfg_check_drain(struct dfg_state *state, const struct dfg_member *member)
{
    struct defrag_error cause;

    if (!state->settings->hooks.drain || state->drain.stand_in ||
        dfg_cluster_nospace(state->cluster))
        return true;
    if (!open_detour(state, member, &cause))
        return cannot_drain(state, member, &cause) == DFG_NEXT;
    close_detour(&state->drain);
    return true;
}

/* With one hook alone there is nothing to undo, so no member can be left drained. */
static bool has_both_hooks(const struct dfg_hook_settings *hooks)
{
    return dfg_has_before_hook(hooks) && dfg_has_after_hook(hooks);
}

static bool write_key(struct dfg_state *state, const struct dfg_member *member)
{
    state->drain.key_revision = 0;
    if (!has_both_hooks(&state->settings->hooks))
        return true;
    if (state->progress.lease && !dfg_cluster_full(state->cluster))
        return dfg_drained_mark(&state->drain.key_revision, &state->session, member, state->why);
    dfg_report_warn(state->report, &state->caller,
                    "without the lock, no key records which member is drained; if this run is "
                    "killed, put back the last member that its log names");
    return true;
}

static enum dfg_verdict call_before_hook(struct dfg_state *state, const struct dfg_member *member)
{
    if (!dfg_has_before_hook(&state->settings->hooks) ||
        dfg_hook_call(&state->session, member, DEFRAG_HOOK_PENDING, state->why))
        return DFG_NEXT;
    if (state->why->code == DEFRAG_ECANCELLED)
        return dfg_end(state, DFG_CANCELLED);
    state->why->code = DEFRAG_EDEFERRED;
    dfg_hint(state->why,
             "%s was not defragmented. Once the hook can succeed, finish with:", member->name);
    dfg_suggest(state->why, state->options, "run");
    return dfg_end(state, DFG_HOOK_FAILED);
}

enum dfg_verdict dfg_before_member(struct dfg_state *state)
{
    const struct dfg_member *member = state->step.member;
    struct defrag_error cause;

    if (state->settings->hooks.drain && !open_detour(state, member, &cause) &&
        cannot_drain(state, member, &cause) == DFG_END)
        return DFG_END;
    if (!write_key(state, member)) {
        close_detour(&state->drain);
        return DFG_RETRY;
    }
    state->progress.drained = member->id;
    state->progress.drains++;

    enum dfg_verdict verdict = call_before_hook(state, member);
    if (verdict == DFG_NEXT && state->drain.stand_in && !lead_away(state, member, &cause))
        return cannot_drain(state, member, &cause);
    return verdict;
}

/* On failure, state->drain keeps the member and the cause for the run's result. */
static bool call_after_hook(struct dfg_state *state, const struct dfg_member *member)
{
    struct dfg_drain *drain = &state->drain;

    if (dfg_session_cancel_level(&state->session) == DFG_CANCEL_IMMEDIATE)
        dfg_fail(&drain->failure, DEFRAG_ECANCELLED, "the hook after it was not run");
    else if (dfg_hook_call(&state->session, member, dfg_hook_outcome(member), &drain->failure))
        return true;
    drain->failed_for = member;
    return false;
}

static bool delete_key(struct dfg_state *state, struct defrag_error *why)
{
    state->drain.restored_revision = state->drain.key_revision;
    if (!dfg_drained_clear(&state->session, state->drain.key_revision, why))
        return false;
    state->cluster->drained.present = false;
    return true;
}

static bool restore_own(struct dfg_state *state)
{
    const struct dfg_hook_settings *hooks = &state->settings->hooks;
    const struct dfg_member *member = dfg_cluster_find(state->cluster, state->progress.drained);
    bool touched = member->record.order > 0;
    struct defrag_error ignored; /* The next probe finds the key, and we try again. */

    lead_back(state, member);
    state->progress.drained = 0;
    if (touched)
        state->progress.drains = 0;
    if (!dfg_has_after_hook(hooks) || (!dfg_has_before_hook(hooks) && !touched))
        return true;
    if (!call_after_hook(state, member))
        return false;
    if (state->drain.key_revision)
        delete_key(state, &ignored);
    return true;
}

static enum dfg_verdict fail_after_member(struct dfg_state *state)
{
    *state->why = state->drain.failure;
    state->drain.ended_run = true;
    return dfg_end(state, state->why->code == DEFRAG_ECANCELLED ? DFG_CANCELLED : DFG_HOOK_FAILED);
}

enum dfg_verdict dfg_after_member(struct dfg_state *state)
{
    const struct dfg_member *member = dfg_cluster_find(state->cluster, state->progress.drained);

    if (member->record.order == 0 &&
        (has_both_hooks(&state->settings->hooks) || state->drain.led_away))
        dfg_emit(&state->caller, DEFRAG_EVENT_STEP, member->name, "putting it back untouched: %s",
                 state->step.obstacle ? state->why->message : "it is no longer next");
    return restore_own(state) ? DFG_NEXT : fail_after_member(state);
}

enum dfg_verdict dfg_restore_member(struct dfg_state *state)
{
    const struct dfg_member *member = state->step.member;
    const struct dfg_marker *key = &state->cluster->drained;

    state->drain.key_revision = key->mod_revision;
    if (member && key->mod_revision != state->drain.restored_revision) {
        dfg_report_warn(state->report, &state->caller,
                        "%s may have been left drained by %s, so this run calls the hook after it",
                        member->name, key->holder);
        if (!call_after_hook(state, member))
            return fail_after_member(state);
    }
    return delete_key(state, state->why) ? DFG_NEXT : DFG_RETRY;
}

void dfg_end_drain(struct dfg_state *state)
{
    if (state->progress.drained)
        restore_own(state);
}

void dfg_report_failed_restore(struct dfg_state *state)
{
    const struct dfg_member *member = state->drain.failed_for;
    struct defrag_error *why = state->why;
    struct defrag_error before = *why;
    bool is_the_cause = state->drain.ended_run;

    if (!member)
        return;
    if (is_the_cause && !state->drain.key_revision && !dfg_has_before_hook(&state->settings->hooks))
        return; /* Nothing has drained it. */
    /* It comes first, so that a long message cannot push it out. */
    dfg_format(why->message, sizeof(why->message), "%s may still be drained: %s", member->name,
               is_the_cause ? before.message : state->drain.failure.message);
    if (!is_the_cause)
        dfg_append(why->message, sizeof(why->message), "; before that, %s", before.message);
    if (why->code == DEFRAG_EDEFERRED) {
        why->code = DEFRAG_EFAILED;
        state->report->reason = DFG_HOOK_FAILED;
    }
    if (!state->drain.key_revision) {
        dfg_hint(why, "Put %s back by hand: no key tells a later run about it.", member->name);
    } else if (*why->hint) {
        dfg_hint(why, "The next run with these hooks first tries to put %s back.", member->name);
    } else {
        dfg_hint(why, "The next run with these hooks first tries to put %s back:", member->name);
        dfg_suggest(why, state->options, "run");
    }
}

void dfg_warn_of_drained(struct dfg_state *state)
{
    const struct dfg_marker *key = &state->cluster->drained;
    const struct dfg_member *member = dfg_marked_as_drained(state->cluster);

    if (!key->present || state->drain.failed_for)
        return;
    if (key->mod_revision == state->drain.restored_revision)
        dfg_report_warn(state->report, &state->caller,
                        "the hook after the member succeeded, but " DFG_DRAINED_KEY
                        " could not be deleted; the next run calls the hook again");
    else
        dfg_report_warn(state->report, &state->caller,
                        "%.100s may still be drained, by %.150s; if that run has ended, %s"
                        "put it back by hand and clear this with `run --after-member=true` or "
                        "`etcdctl del " DFG_DRAINED_KEY "`",
                        member ? member->name : "a former member", key->holder,
                        member ? "a run with --after-member puts it back, or " : "");
}
