#include "sweep/state.h"

#include "etcd/client.h"
#include "etcd/members.h"
#include "etcd/probe.h"

#include <stdlib.h>
#include <time.h>

#define DISCOVERY_REST 200

enum dfg_verdict dfg_end(struct dfg_state *state, enum dfg_reason reason)
{
    state->reason = reason;
    return DFG_END;
}

int64_t dfg_time_left(const struct dfg_state *state)
{
    return state->started_at + state->options->sweep.deadline - dfg_uptime(&state->session);
}

bool dfg_look_is_fresh(struct dfg_state *state)
{
    if (dfg_uptime(&state->session) - state->session.probed_at <= DFG_LOOK_GOOD_FOR)
        return true;
    dfg_fail(state->why, DEFRAG_EDEFERRED,
             "the cluster is too slow: what we know of it is over %s old before we can act",
             DFG_TIME(DFG_LOOK_GOOD_FOR));
    dfg_hint(state->why, "Add --verbose to see which member is slow to answer.");
    return false;
}

static void check_lock_is_ours(struct dfg_state *state)
{
    const struct dfg_marker *key = &state->cluster->lock;
    struct dfg_progress *progress = &state->progress;

    if (!state->cluster->markers_known)
        return;
    if (progress->lease && key->lease != progress->lease) {
        progress->lease = 0;
        state->session.lock.held = false;
        progress->lock_lost =
            !state->may_retake_lock || key->present || state->session.was_suspended;
        if (!progress->lock_lost)
            dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL, "the lock lapsed during the pause");
    }
    state->may_retake_lock = false;
}

static void skip_those_done(struct dfg_state *state)
{
    DFG_EACH_MEMBER (member, state->cluster)
        if (state->hooks.already_done && member->record.reason == DFG_NO_REASON &&
            state->hooks.already_done(state->hooks.context, member->name))
            member->record.reason = DFG_ALREADY_DONE;
}

bool dfg_observe(struct dfg_state *state)
{
    if (dfg_probe(&state->session, state->why) != DEFRAG_OK) {
        state->reason = state->why->code == DEFRAG_ENOMEM ? DFG_OUT_OF_MEMORY : DFG_ACCESS_DENIED;
        return false;
    }
    if (!state->session.membership_fixed &&
        dfg_session_cancel_level(&state->session) != DFG_NOT_CANCELLED) {
        state->reason = DFG_CANCELLED;
        state->cluster->count = 0; /* The look was cut short. */
        return false;
    }
    check_lock_is_ours(state);
    skip_those_done(state);
    dfg_assess(state->cluster, &state->progress, state->options);
    dfg_warn_of_cluster(state);
    state->progress.elapsed_ms = dfg_uptime(&state->session) - state->started_at;
    return true;
}

const struct dfg_history *dfg_find_history(struct dfg_state *state)
{
    struct dfg_history found;

    if (!state->history.floor && dfg_keyspace_history(&found, &state->session))
        state->history = found;
    return state->history.floor ? &state->history : NULL;
}

static bool discover(struct dfg_state *state)
{
    const struct defrag_options *options = state->options;
    int64_t patience = options->sweep.wait < options->sweep.deadline ? options->sweep.wait
                                                                     : options->sweep.deadline;

    for (bool told = false;; told = true) {
        enum defrag_code code = dfg_members_discover(&state->reason, &state->session, state->why);
        int64_t left = state->started_at + patience - dfg_uptime(&state->session);

        if (code != DEFRAG_EDEFERRED || state->report->command != DEFRAG_RUN || left <= 0 ||
            dfg_session_cancel_level(&state->session) != DFG_NOT_CANCELLED)
            return code == DEFRAG_OK;
        if (!told)
            dfg_emit(&options->caller, DEFRAG_EVENT_STEP, NULL, "waiting up to %s: %s",
                     DFG_TIME(left), state->why->message);
        dfg_sleep(&state->session, left < DISCOVERY_REST ? left : DISCOVERY_REST);
    }
}

static void carry_out(struct dfg_state *state)
{
    if (!discover(state))
        return;
    if (dfg_check_selection(state->cluster, state->options, state->why) != DEFRAG_OK) {
        state->reason = DFG_INVALID_INPUT;
        state->cluster->count = 0; /* We have looked at none of them. */
        return;
    }
    dfg_begin(&state->session, NULL, 0, "looking at the members");
    if (!dfg_observe(state))
        return;
    if (state->report->command == DEFRAG_RUN)
        dfg_run(state);
    else if (state->report->command == DEFRAG_PLAN)
        dfg_plan(state);
    else
        dfg_status(state);
    dfg_warn_of_drained(state);
}

enum defrag_code dfg_sweep_in(struct dfg_world *world, struct defrag_report *report,
                              const struct defrag_options *options,
                              const struct dfg_connection *connection,
                              const struct dfg_sweep_hooks *hooks)
{
    struct dfg_state *state = calloc(1, sizeof(*state));

    if (!state) {
        dfg_fail_memory(&report->result);
        return dfg_report_end(report, DFG_OUT_OF_MEMORY, &report->result, world->date(world));
    }
    state->session.world = world;
    state->session.connection = connection;
    state->options = options;
    state->caller = options->caller;
    state->session.caller = &state->caller;
    state->session.settings = &options->sweep;
    state->session.command_timeout = options->connection.command_timeout;
    state->session.report = state->report = report;
    state->session.cluster = state->cluster = &report->cluster;
    state->hooks = hooks ? *hooks : state->hooks;
    state->why = &report->result;
    state->started_at = world->now(world);
    carry_out(state);

    /* What we saw while being interrupted proves nothing about the cluster. */
    bool run_has_ended = report->command == DEFRAG_RUN && report->cluster.count > 0;
    if (dfg_cancel_level_of(options->caller.cancel) != DFG_NOT_CANCELLED && !run_has_ended) {
        dfg_fail(state->why, DEFRAG_ECANCELLED, "stopped on request; nothing was touched");
        state->reason = DFG_CANCELLED;
    }
    dfg_report_end(report, state->reason, state->why, world->date(world));
    free(state);
    return report->result.code;
}

enum defrag_code dfg_sweep(struct defrag_report *report, const struct defrag_options *options,
                           const struct dfg_connection *connection,
                           const struct dfg_sweep_hooks *hooks)
{
    struct dfg_world *world = dfg_client_new(connection, &options->connection, &options->caller);

    if (!world) {
        dfg_fail_memory(&report->result);
        return dfg_report_end(report, DFG_OUT_OF_MEMORY, &report->result, time(NULL));
    }
    dfg_sweep_in(world, report, options, connection, hooks);
    dfg_client_free(world);
    return report->result.code;
}
