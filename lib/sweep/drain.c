/* The steps before and after a member: the hooks, and the key that says who may be drained. */
#include "sweep/steps.h"

#include "core/drain.h"
#include "report/suggest.h"
#include "sweep/hook_call.h"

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

enum dfg_verdict dfg_before_member(struct dfg_state *state, const struct dfg_member *member)
{
    if (!write_key(state, member))
        return DFG_RETRY;
    state->progress.drained = member->id;
    state->progress.drains++;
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
    return dfg_end(state, state->why->code == DEFRAG_ECANCELLED ? DFG_CANCELLED : DFG_HOOK_FAILED);
}

enum dfg_verdict dfg_after_member(struct dfg_state *state, enum dfg_obstacle obstacle)
{
    const struct dfg_member *member = dfg_cluster_find(state->cluster, state->progress.drained);

    if (member->record.order == 0 && has_both_hooks(&state->settings->hooks))
        dfg_emit(&state->caller, DEFRAG_EVENT_STEP, member->name, "putting it back untouched: %s",
                 obstacle ? state->why->message : "it is no longer next");
    return restore_own(state) ? DFG_NEXT : fail_after_member(state);
}

enum dfg_verdict dfg_restore_member(struct dfg_state *state, const struct dfg_member *member)
{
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
    bool is_the_cause = dfg_starts_with(before.message, state->drain.failure.message);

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
