/* Sets a command up: connects, finds the members and probes them once. */
#include "sweep/sweep.h"

#include "etcd/client.h"
#include "probe/members.h"
#include "sweep/steps.h"

#include <stdlib.h>
#include <time.h>

#define DISCOVERY_REST 200

static bool discover(struct dfg_state *state)
{
    const struct defrag_options *options = state->options;
    int64_t patience = options->sweep.wait < options->sweep.deadline ? options->sweep.wait
                                                                     : options->sweep.deadline;

    for (bool told = false;; told = true) {
        enum defrag_code code =
            dfg_members_discover(&state->report->reason, &state->session, state->why);
        int64_t left = state->started_at + patience - dfg_uptime(&state->session);

        if (code != DEFRAG_EDEFERRED || state->report->command != DEFRAG_RUN || left <= 0 ||
            dfg_session_cancel_level(&state->session) != DFG_NOT_CANCELLED)
            return code == DEFRAG_OK;
        if (!told)
            dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL, "waiting up to %s: %s",
                     DFG_TIME(left), state->why->message);
        dfg_sleep(&state->session, left < DISCOVERY_REST ? left : DISCOVERY_REST);
    }
}

/* The others read the metrics only once a probe has shown that there is work to do. */
static bool always_wants_metrics(const struct dfg_state *state)
{
    const struct dfg_sweep_settings *settings = state->settings;

    if (state->report->command == DEFRAG_RUN || state->report->command == DEFRAG_PLAN)
        return settings->rule.all || settings->compaction;
    return !settings->metrics_only_for_quota;
}

static void warn(void *context, const char *text)
{
    struct dfg_state *state = context;

    dfg_report_warn(state->report, &state->caller, "%s", text);
}

typedef void command_body(struct dfg_state *state);

static void carry_out(struct dfg_state *state, command_body *body)
{
    state->caller.step = DEFRAG_STEP_CONNECT;
    if (!discover(state))
        return;
    if (dfg_check_selection(state->cluster, state->settings, state->why) != DEFRAG_OK) {
        state->report->reason = DFG_INVALID_INPUT;
        state->cluster->count = 0; /* We have probed none of them. */
        return;
    }
    dfg_begin(&state->session, NULL, 0, "looking at the members");
    state->session.wants_metrics = always_wants_metrics(state);
    if (!dfg_observe(state))
        return;
    if (dfg_check_reviewed(state->cluster, state->settings, state->why) != DEFRAG_OK) {
        state->report->reason =
            state->why->code == DEFRAG_ENOSPACE ? DFG_STILL_NOSPACE : DFG_INVALID_INPUT;
        return;
    }
    body(state);
    dfg_warn_of_drained(state);
}

static enum defrag_code run_in(command_body *body, struct dfg_world *world,
                               struct defrag_report *report, const struct defrag_options *options,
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
    state->settings = &options->sweep;
    state->session.caller = &state->caller;
    state->session.settings = &options->sweep;
    state->session.command_timeout = options->connection.command_timeout;
    state->session.host = report->host;
    state->session.warn = warn;
    state->session.warn_context = state;
    state->report = report;
    state->session.cluster = state->cluster = &report->cluster;
    state->hooks = hooks ? *hooks : state->hooks;
    state->why = &report->result;
    state->advice = (struct dfg_advice){ .report = report,
                                         .why = state->why,
                                         .cluster = state->cluster,
                                         .options = options,
                                         .caller = &state->caller };
    state->started_at = world->now(world);
    carry_out(state, body);

    /* What we saw while being interrupted proves nothing about the cluster. */
    bool run_has_ended = (report->command == DEFRAG_RUN || report->command == DEFRAG_HOLD) &&
                         report->cluster.count > 0;
    if (dfg_cancel_level_of(options->caller.cancel) != DFG_NOT_CANCELLED && !run_has_ended &&
        !report->pass_interrupted) {
        dfg_fail(state->why, DEFRAG_ECANCELLED, "stopped on request; nothing was touched");
        state->report->reason = DFG_CANCELLED;
    }
    dfg_report_end(report, state->report->reason, state->why, world->date(world));
    free(state);
    return report->result.code;
}

static enum defrag_code run_for_real(command_body *body, struct defrag_report *report,
                                     const struct defrag_options *options,
                                     const struct dfg_connection *connection,
                                     const struct dfg_sweep_hooks *hooks)
{
    struct dfg_world *world = dfg_client_new(connection, &options->connection, &options->caller);

    if (!world) {
        dfg_fail_memory(&report->result);
        return dfg_report_end(report, DFG_OUT_OF_MEMORY, &report->result, time(NULL));
    }
    run_in(body, world, report, options, connection, hooks);
    dfg_client_free(world);
    return report->result.code;
}

static command_body *body_of(enum defrag_command command)
{
    return command == DEFRAG_RUN    ? dfg_run
           : command == DEFRAG_HOLD ? dfg_hold
           : command == DEFRAG_PLAN ? dfg_plan
                                    : dfg_status;
}

enum defrag_code dfg_sweep(struct defrag_report *report, const struct defrag_options *options,
                           const struct dfg_connection *connection,
                           const struct dfg_sweep_hooks *hooks)
{
    return run_for_real(body_of(report->command), report, options, connection, hooks);
}

enum defrag_code dfg_sweep_in(struct dfg_world *world, struct defrag_report *report,
                              const struct defrag_options *options,
                              const struct dfg_connection *connection,
                              const struct dfg_sweep_hooks *hooks)
{
    return run_in(body_of(report->command), world, report, options, connection, hooks);
}

enum defrag_code dfg_read_state(struct defrag_report *report, const struct defrag_options *options,
                                const struct dfg_connection *connection)
{
    return run_for_real(dfg_status_without_keys, report, options, connection, NULL);
}
