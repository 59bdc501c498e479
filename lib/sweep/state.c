/* Keeps a sweep's state up to date with each probe, and checks that we may act on it. */
#include "sweep/state.h"

#include "core/turn.h"
#include "etcd/keys.h"
#include "probe/data_folder.h"
#include "probe/members.h"
#include "probe/probe.h"
#include "report/warnings.h"
#include "sweep/steps.h"

/* Keeps a sweep's state up to date with each probe. */

/* Under kubeadm, the node of a frozen member turns Unknown after 55 seconds. */
#define PRESET_MAX_PAUSE (45 * DFG_SECOND)

struct dfg_member *dfg_step_member(struct dfg_state *state)
{
    return state->step.member ? dfg_cluster_find(state->cluster, state->step.member->id) : NULL;
}

enum dfg_verdict dfg_end(struct dfg_state *state, enum dfg_reason reason)
{
    state->report->reason = reason;
    return DFG_END;
}

enum dfg_verdict dfg_fail_member(struct dfg_state *state, struct dfg_member *member,
                                 enum dfg_reason reason)
{
    member->record.outcome = DEFRAG_FAILED;
    member->record.reason = reason;
    member->record.order = ++state->progress.touched;
    member->record.finished_at = state->session.world->date(state->session.world);
    return dfg_end(state, DFG_MEMBER_FAILED);
}

int64_t dfg_time_left(const struct dfg_state *state)
{
    return state->started_at + state->settings->deadline - dfg_uptime(&state->session);
}

bool dfg_check_probe_age(struct dfg_state *state)
{
    if (dfg_uptime(&state->session) - state->session.probed_at <= DFG_PROBE_GOOD_FOR)
        return true;
    dfg_fail(state->why, DEFRAG_EDEFERRED,
             "the cluster is too slow: what we know of it is over %s old before we can act",
             DFG_TIME(DFG_PROBE_GOOD_FOR));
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

/* An alarm that comes up while we watch, perhaps from our own lock, shows a quota that nothing else
 * tells. The write that follows a disarm puts that to the test. */
static void learn_quota_from_alarm(struct dfg_state *state)
{
    struct dfg_cluster *cluster = state->cluster;
    const struct dfg_member *alarmed =
        dfg_cluster_nospace(cluster) ? dfg_cluster_find(cluster, cluster->alarms[0].member) : NULL;

    state->saw_writable |= dfg_cluster_answered(cluster) && !dfg_cluster_nospace(cluster);
    if (!state->saw_writable || !alarmed || !alarmed->seen.answered)
        return;

    int64_t size = alarmed->record.order ? alarmed->record.size_before : alarmed->seen.db_size;
    DFG_EACH_MEMBER (member, cluster) {
        if (!member->seen.answered || member->quota != DFG_UNKNOWN)
            continue;
        member->quota = size;
        dfg_report_warn(state->report, &state->caller,
                        "NOSPACE was raised just now for %s, so its size (%s) stands in for the "
                        "quota that no member tells",
                        alarmed->name, DFG_SIZE(size));
    }
}

/* Under a preset the node's kubelet and API server depend on the member, whatever probes it. */
static void note_platform(struct dfg_cluster *cluster, const struct dfg_connection *connection)
{
    cluster->fatal_pause = connection->fatal_pause_ms;
    cluster->usual_max_pause =
        connection->distribution ? PRESET_MAX_PAUSE : connection->fatal_pause_ms / 5 * 4;
}

static bool probe_and_assess(struct dfg_state *state)
{
    state->caller.step = DEFRAG_STEP_PROBE;
    if (dfg_probe(&state->session, state->why) != DEFRAG_OK) {
        state->report->reason =
            state->why->code == DEFRAG_ENOMEM ? DFG_OUT_OF_MEMORY : DFG_ACCESS_DENIED;
        return false;
    }
    if (!state->session.membership_fixed &&
        dfg_session_cancel_level(&state->session) != DFG_NOT_CANCELLED) {
        state->report->reason = DFG_CANCELLED;
        state->cluster->count = 0; /* The probe was cut short. */
        return false;
    }
    if (!state->asked_for_last_sweep)
        state->asked_for_last_sweep = dfg_sweep_key_read(&state->session);
    dfg_hold_measure(&state->session);
    check_lock_is_ours(state);
    learn_quota_from_alarm(state);
    note_platform(state->cluster, state->session.connection);
    skip_those_done(state);
    dfg_local_disk_read(&state->session, state->options->connection.host_root);
    dfg_assess(state->cluster, &state->progress, state->settings);
    return true;
}

/* Only the gate and the forecast need the metrics, so an idle cluster is spared them. */
static bool lacks_metrics(const struct dfg_state *state)
{
    return !state->session.wants_metrics && !state->settings->metrics_only_for_quota &&
           !dfg_is_idle(state->cluster, &state->progress, state->settings);
}

static void follow_turns(struct dfg_state *state)
{
    const struct dfg_member *late =
        dfg_follow_turns(state->cluster, &state->progress, state->settings,
                         state->session.probed_at - state->started_at);

    if (late)
        dfg_report_warn(state->report, &state->caller,
                        "no runner on the node of %s has taken its turn, so this one %s",
                        late->name,
                        state->progress.turn.stands_in ? "takes that member too" : "goes ahead");
}

bool dfg_observe(struct dfg_state *state)
{
    if (!probe_and_assess(state))
        return false;
    if (lacks_metrics(state)) {
        state->session.wants_metrics = true;
        if (!probe_and_assess(state))
            return false;
    }
    dfg_warn_of_cluster(&state->advice);
    state->progress.elapsed_ms = dfg_uptime(&state->session) - state->started_at;
    follow_turns(state);
    return true;
}

int64_t dfg_random_below(struct dfg_state *state, int64_t bound)
{
    struct dfg_world *world = state->session.world;

    return (int64_t)(world->random(world) % (uint64_t)bound);
}

/* The step that checks for the root role before anything is touched. */

/* Any call that needs root would do. This one changes nothing. */
enum dfg_verdict dfg_authorise(struct dfg_state *state)
{
    const struct dfg_connection *connection = state->session.connection;
    const struct dfg_member *member = dfg_healthy_voter(&state->session, 0);

    /* Without a user or a certificate, the probe succeeds only if authentication is off. */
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
