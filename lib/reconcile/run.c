/* One attempt to carry out an EtcdDefrag. A deferred run is tried again later, not waited for. */
#include "reconcile/run.h"

#include "reconcile/object.h"
#include "reconcile/run_status.h"
#include "resources/rollout.h"
#include "resources/saved_plan.h"
#include "resources/status.h"
#include "sweep/sweep.h"

#include <inttypes.h>
#include <string.h>

/* Whether a run is complete, has failed or is tried again. */

static bool is_temporary(struct dfg_attempt_facts facts)
{
    return facts.code == DEFRAG_EDEFERRED ||
           (!facts.member_failed &&
            (facts.reason == DFG_UNREACHABLE_CLUSTER || facts.reason == DFG_ACCESS_DENIED));
}

enum dfg_attempt_outcome dfg_attempt_decide(struct dfg_attempt_facts facts)
{
    if (facts.halted || facts.code == DEFRAG_ECANCELLED)
        return DFG_ATTEMPT_HAND_BACK;
    if (is_temporary(facts))
        return facts.overdue ? DFG_ATTEMPT_GIVE_UP : DFG_ATTEMPT_RETRY;
    return facts.code == DEFRAG_OK ? DFG_ATTEMPT_COMPLETE : DFG_ATTEMPT_FAIL;
}

/* The sweep does not renew its lock while it is in a hook. */
#define HOOK_TIME_MS (15 * DFG_SECOND)
#define CATCH_UP_MS (10 * DFG_SECOND)
/* What a pause may take beyond a probe: the call itself, the lock, a handover and the hooks. */
#define SOCKETS_FOR_A_PAUSE 6

struct attempt {
    struct dfg_worker *worker;
    struct dfg_run_status run_status;
    struct dfg_target target;
    int64_t deadline; /* The run's own or else the reconciler's, from the first attempt. */
    bool halted;      /* By us, so the report's "cancelled" is not the whole story. */
    bool scaling;     /* That is why. */
    bool reserved;    /* It has the sockets to go through with a pause. */
    enum dfg_instruction instruction; /* What its policy last asked. */
    cJSON *policy;                    /* As last read, or NULL. */
};

static bool is_running(const struct attempt *attempt)
{
    return strcmp(dfg_run_status_condition(&attempt->run_status).reason, "Running") == 0;
}

/* A run that says Running is at work, or its runner is away. Neither counts as waiting. */
static bool is_waiting(const cJSON *status)
{
    return dfg_get(status, "startedAt") &&
           strcmp(dfg_condition_of(status, DFG_RUN_CONDITION).reason, "Running") != 0;
}

static bool write_running(struct attempt *attempt)
{
    return dfg_run_status_write(
        &attempt->run_status, dfg_run_status_tree(&attempt->run_status, "Running", true, "Running",
                                                  "defragmenting one member at a time"));
}

static bool already_done(void *context, const char *member_name)
{
    const struct attempt *attempt = context;

    return dfg_run_status_has_done(&attempt->run_status, member_name);
}

static int64_t wanted_members(const struct attempt *attempt)
{
    return dfg_get_integer(attempt->target.cluster, "status.observed.replicas");
}

/* Also counts what has not been stored yet. */
static bool has_changed_cluster(const struct attempt *attempt)
{
    const struct defrag_report *report = attempt->worker->report;

    return dfg_get_integer(attempt->run_status.earlier, "defragmented") > 0 ||
           (report &&
            (report->compacted_to != DFG_UNKNOWN || dfg_report_count(report, DEFRAG_DEFRAGMENTED)));
}

/* Reads the run's policy afresh. False, with the worker's result set, if that fails. */
static bool consult_policy(struct attempt *attempt)
{
    struct dfg_worker *worker = attempt->worker;
    struct dfg_object *run = dfg_object_new(&dfg_runs, worker->object), *policy = NULL;
    struct dfg_ref ref = { &dfg_policies, worker->ref.namespace_name,
                           run ? run->run.policy_name : NULL, NULL };
    struct defrag_error err;
    enum dfg_answer answer = ref.name && dfg_is_object_name(ref.name)
                                 ? dfg_api_get(&attempt->policy, &worker->api, &ref, &err)
                                 : DFG_API_ABSENT;
    bool owned = run && answer == DFG_API_OK &&
                 dfg_has_string(attempt->policy, "metadata.uid", run->run.policy_uid);

    worker->result = (struct defrag_error){ 0 };
    if (!run || (owned && !(policy = dfg_object_new(&dfg_policies, attempt->policy)))) {
        dfg_fail_memory(&worker->result);
    } else if (answer != DFG_API_OK && answer != DFG_API_ABSENT && answer != DFG_API_UNSERVED) {
        worker->result = err;
    } else {
        run->run.changed_cluster |= has_changed_cluster(attempt);
        attempt->instruction = dfg_instruction_for(run, policy);
    }
    dfg_object_free(run);
    dfg_object_free(policy);
    return worker->result.code == DEFRAG_OK;
}

/* Until the sweep changes the cluster, an edit or a suspension of its policy ends the attempt. */
static bool policy_still_agrees(struct attempt *attempt)
{
    return has_changed_cluster(attempt) || attempt->run_status.api_full ||
           (consult_policy(attempt) && attempt->instruction == DFG_RUN_GOES_ON);
}

/* Ends a hook's calls to the API server, which may be failing because this cluster is its etcd. */
static bool go_on_if(struct attempt *attempt, bool ours)
{
    struct dfg_worker *worker = attempt->worker;

    worker->api.give_up_at = 0;
    attempt->halted = !ours && !(dfg_cluster_nospace(&worker->report->cluster) &&
                                 worker->result.code != DEFRAG_OK);
    return !attempt->halted;
}

static bool may_go_on(void *context, const struct defrag_report *report)
{
    struct attempt *attempt = context;
    struct dfg_worker *worker = attempt->worker;
    bool nospace = dfg_cluster_nospace(&report->cluster);

    if (!attempt->reserved && !dfg_task_reserve(worker->task, SOCKETS_FOR_A_PAUSE))
        return false;
    attempt->reserved = true;
    attempt->scaling = !nospace && wanted_members(attempt) > 0 &&
                       wanted_members(attempt) != (int64_t)dfg_cluster_voters(&report->cluster);
    attempt->halted = attempt->scaling || dfg_lease_standing(&worker->shared->lease) == DFG_STANDBY;
    if (attempt->halted)
        return false;
    worker->api.give_up_at = dfg_clock_ms() + HOOK_TIME_MS;
    bool ours = dfg_run_status_refresh(&attempt->run_status) && policy_still_agrees(attempt) &&
                dfg_run_status_claim(&attempt->run_status, &attempt->target) &&
                ((is_running(attempt) && !worker->unwritten) || write_running(attempt));
    return go_on_if(attempt, ours);
}

static void resume(void *context, struct dfg_progress *progress)
{
    struct attempt *attempt = context;

    dfg_run_status_resume(&attempt->run_status, progress);
}

static bool keep_progress(void *context, const struct dfg_progress *progress, int64_t compacting_to)
{
    struct attempt *attempt = context;
    struct dfg_worker *worker = attempt->worker;

    dfg_run_status_limit_compaction(&attempt->run_status,
                                    compacting_to ? compacting_to : progress->snapshot_revision);
    worker->api.give_up_at = dfg_clock_ms() + HOOK_TIME_MS;
    return go_on_if(attempt, write_running(attempt));
}

static bool is_rolling_out(void *context, const struct defrag_report *report,
                           struct defrag_error *why)
{
    struct attempt *attempt = context;

    return dfg_rollout_check(&attempt->worker->api, attempt->worker->ref.namespace_name,
                             attempt->target.statefulset, &report->cluster, why) != DEFRAG_OK;
}

static void member_done(void *context, const struct defrag_report *report)
{
    struct attempt *attempt = context;

    (void)report;
    attempt->worker->api.give_up_at = dfg_clock_ms() + HOOK_TIME_MS;
    write_running(attempt);
    attempt->worker->api.give_up_at = 0;
}

/* The metrics are of whole runs, not of attempts, so that they mean what those of `run` do. */
static void count(struct attempt *attempt, enum dfg_reason reason,
                  const struct defrag_error *result)
{
    struct dfg_worker *worker = attempt->worker;

    if (!worker->report &&
        !(worker->report = dfg_report_new(DEFRAG_RUN, &worker->options, dfg_now())))
        return;
    worker->report->started_at = attempt->run_status.started_at;
    dfg_report_end(worker->report, reason, result, dfg_now());
    dfg_worker_count_run(worker);
}

static void finish(struct attempt *attempt, enum dfg_reason reason, struct defrag_error result)
{
    struct dfg_worker *worker = attempt->worker;
    bool good = result.code == DEFRAG_OK;
    cJSON *status = dfg_run_status_tree(&attempt->run_status, good ? "Complete" : "Failed", good,
                                        dfg_reason_name(reason), dfg_message_of(&result).text);

    dfg_emit_error(&worker->options.caller, good ? DEFRAG_EVENT_STEP : DEFRAG_EVENT_WARNING,
                   &result);
    count(attempt, reason, &result);
    /* A run that gave up waiting is not tried again, so to a single pass it has failed. */
    if (result.code == DEFRAG_EDEFERRED)
        result.code = DEFRAG_EFAILED;
    if (dfg_run_status_write(&attempt->run_status, status))
        worker->result = result;
}

static bool is_overdue(const struct attempt *attempt)
{
    return (dfg_now() - attempt->run_status.started_at) * DFG_SECOND >= attempt->deadline;
}

static void give_up(struct attempt *attempt, const char *reason, const char *message)
{
    struct defrag_error result;

    dfg_fail(&result, DEFRAG_EDEFERRED,
             "gave up after the deadline of %s; the last reason was %s: %.*s",
             DFG_TIME(attempt->deadline), reason, (int)strcspn(message, "\n"), message);
    finish(attempt, DFG_DEADLINE_EXCEEDED, result);
}

/* The message may differ each time, in how long something took. That alone is not written. */
static bool needs_writing(const struct attempt *attempt, const char *reason)
{
    const struct dfg_worker *worker = attempt->worker;
    struct dfg_condition stored = dfg_run_status_condition(&attempt->run_status);

    return strcmp(stored.reason, reason) != 0 || stored.generation != worker->generation ||
           dfg_get_time(worker->object, "status.startedAt") != attempt->run_status.started_at ||
           worker->unwritten;
}

static void hold(struct attempt *attempt)
{
    if (!needs_writing(attempt, DFG_SUSPENDED))
        return;
    dfg_emit(&attempt->worker->options.caller, DEFRAG_EVENT_STEP, NULL, DFG_HELD_MESSAGE);
    dfg_run_status_write(
        &attempt->run_status,
        dfg_run_status_tree(&attempt->run_status, NULL, false, DFG_SUSPENDED, DFG_HELD_MESSAGE));
}

static void defer(struct attempt *attempt, enum dfg_reason why, const struct defrag_error *cause)
{
    struct dfg_worker *worker = attempt->worker;
    const char *reason = dfg_reason_name(why);
    bool changed = needs_writing(attempt, reason);

    if (changed)
        dfg_emit_error(&worker->options.caller, DEFRAG_EVENT_WARNING, cause);
    if (!changed || dfg_run_status_write(&attempt->run_status,
                                         dfg_run_status_tree(&attempt->run_status, NULL, false,
                                                             reason, dfg_message_of(cause).text))) {
        worker->result = *cause;
        worker->result.code = DEFRAG_EDEFERRED;
    }
}

static void conclude(struct attempt *attempt)
{
    struct dfg_worker *worker = attempt->worker;
    struct defrag_report *report = worker->report;

    if (attempt->scaling) {
        dfg_fail(&report->result, DEFRAG_EDEFERRED,
                 "the cluster has %zu voting members, but its EtcdCluster wants %" PRId64,
                 dfg_cluster_voters(&report->cluster), wanted_members(attempt));
        report->reason = DFG_CLUSTER_NOT_HEALTHY;
    }
    switch (dfg_attempt_decide((struct dfg_attempt_facts){
        .code = report->result.code,
        .reason = report->reason,
        .member_failed = dfg_report_count(report, DEFRAG_FAILED) > 0,
        .halted = attempt->halted && !attempt->scaling,
        .overdue = is_overdue(attempt),
    })) {
    case DFG_ATTEMPT_COMPLETE:
    case DFG_ATTEMPT_FAIL:
        finish(attempt, report->reason, report->result);
        break;
    case DFG_ATTEMPT_RETRY:
        defer(attempt, report->reason, &report->result);
        break;
    case DFG_ATTEMPT_GIVE_UP:
        give_up(attempt, dfg_reason_name(report->reason), report->result.message);
        break;
    case DFG_ATTEMPT_HAND_BACK:
        /* If its policy stopped it, the next attempt does what the policy asks, and says so. */
        if (attempt->halted && attempt->instruction == DFG_RUN_GOES_ON &&
            worker->result.code == DEFRAG_OK)
            dfg_emit(&worker->options.caller, DEFRAG_EVENT_STEP, NULL,
                     "stopped, because the run was deleted or has been taken over");
        break;
    }
}

static void sweep(struct attempt *attempt)
{
    struct dfg_worker *worker = attempt->worker;
    int64_t wait = worker->shared->options.sweep.wait;
    /* A member may need a moment to catch up, and that is no reason to give up the job. */
    struct dfg_sweep_hooks hooks = {
        .context = attempt,
        .already_done = already_done,
        .may_go_on = may_go_on,
        .member_done = member_done,
        .wait_once_begun = wait < CATCH_UP_MS ? wait : CATCH_UP_MS,
        .must_wait = is_rolling_out,
        .resume = resume,
        .keep_progress = keep_progress,
    };
    bool found = dfg_worker_connect(&attempt->target, worker, DEFRAG_RUN);

    found = found && dfg_worker_ping(worker, &attempt->target.connection);
    if (!worker->report || worker->postponed ||
        (!dfg_run_status_claim(&attempt->run_status, &attempt->target) &&
         !attempt->run_status.api_full))
        return;
    /* A sweep that came to its end, or in which a member failed, is told as it was. */
    if (found && dfg_sweep(worker->report, &worker->options, &attempt->target.connection, &hooks) &&
        dfg_report_count(worker->report, DEFRAG_FAILED) == 0)
        dfg_worker_check_sockets(worker);
    if (!worker->postponed)
        conclude(attempt);
}

static bool belongs_to_rival(struct attempt *attempt)
{
    struct dfg_worker *worker = attempt->worker;
    const char *runner = attempt->run_status.runner;
    enum dfg_liveness rival = dfg_lease_rival(&worker->shared->lease, &worker->api, runner);
    int64_t since = dfg_get_time(worker->object, "metadata.creationTimestamp");
    bool stale = (dfg_now() - since) * DFG_SECOND >= worker->options.sweep.deadline ||
                 dfg_is_future(since, dfg_now());

    /* Between attempts a run is nobody's: its labels may have moved it out of the rival's sight. */
    attempt->run_status.rival_waits =
        rival != DFG_GONE && is_waiting(dfg_get(worker->object, "status"));
    if (rival == DFG_GONE || attempt->run_status.rival_waits || (rival == DFG_CANNOT_TELL && stale))
        return false;
    if (!worker->is_retry)
        dfg_emit(&worker->options.caller, DEFRAG_EVENT_STEP, NULL, "left to the reconciler %s",
                 runner);
    return true;
}

static void begin(struct attempt *attempt, const cJSON *run)
{
    struct dfg_worker *worker = attempt->worker;
    struct dfg_condition condition =
        dfg_condition_of(attempt->run_status.earlier, DFG_RUN_CONDITION);
    bool waiting = is_waiting(attempt->run_status.earlier);
    struct defrag_error err;
    struct dfg_spec spec;

    if (dfg_spec_read(&spec, run, false, NULL, &err) != DEFRAG_OK) {
        finish(attempt, DFG_INVALID_INPUT, err);
        return;
    }
    dfg_worker_apply_spec(worker, &spec);
    if (dfg_saved_plan_check(run, &spec, &worker->options, &err) != DEFRAG_OK) {
        finish(attempt, DFG_INVALID_INPUT, err);
        return;
    }
    attempt->deadline = worker->options.sweep.deadline;
    if (waiting && is_overdue(attempt)) {
        give_up(attempt, condition.reason, condition.message);
    } else if (strcmp(spec.cluster, worker->cluster->name) == 0) {
        if (waiting)
            worker->options.sweep.deadline -=
                (dfg_now() - attempt->run_status.started_at) * DFG_SECOND;
        sweep(attempt);
    }
}

static bool update(struct attempt *attempt)
{
    struct dfg_worker *worker = attempt->worker;

    attempt->instruction = DFG_RUN_GOES_ON;
    /* If the API server's etcd is full, the run as it stands may be what mends that. */
    if (!dfg_run_status_edit(&attempt->run_status,
                             dfg_template_patch(worker->object, attempt->policy)))
        return attempt->run_status.api_full;
    dfg_emit(&worker->options.caller, DEFRAG_EVENT_STEP, NULL, "updated from its policy");
    dfg_event_post(&worker->api, &worker->ref, DFG_NORMAL, "Updated", "updated from its policy");
    return true;
}

/* Does what the run's policy asks. Returns whether the attempt goes on. */
static bool follow_policy(struct attempt *attempt)
{
    struct defrag_error result;

    if (!consult_policy(attempt))
        return false;
    switch (attempt->instruction) {
    case DFG_RUN_GOES_ON:
        return true;
    case DFG_RUN_IS_UPDATED:
        return update(attempt);
    case DFG_RUN_IS_HELD:
        hold(attempt);
        break;
    case DFG_RUN_IS_CANCELLED:
        dfg_fail(&result, DEFRAG_EFAILED,
                 "cancelled, because its policy now names another cluster");
        finish(attempt, DFG_CANCELLED, result);
        break;
    }
    return false;
}

static void carry_out(struct attempt *attempt)
{
    if (!follow_policy(attempt))
        return;

    /* The options borrow from the spec, and worker->object is replaced by every write. */
    cJSON *run = cJSON_Duplicate(attempt->worker->object, true);
    if (run)
        begin(attempt, run);
    else
        dfg_fail_memory(&attempt->worker->result);
    cJSON_Delete(run);
}

void dfg_reconcile_run(void *context)
{
    struct dfg_worker *worker = context;
    struct attempt attempt = { .worker = worker };

    if (dfg_worker_fetch(worker) && !dfg_status_is_final(dfg_get(worker->object, "status"))) {
        dfg_run_status_init(&attempt.run_status, worker);
        if ((dfg_get(worker->object, "status") || worker->unwritten) && !attempt.run_status.earlier)
            dfg_fail_memory(&worker->result);
        else if (belongs_to_rival(&attempt))
            worker->result.code = DEFRAG_OK;
        else if (worker->kind == DFG_WORK_WRITE_STATUS)
            dfg_run_status_write(&attempt.run_status, cJSON_Duplicate(worker->unwritten, true));
        else
            carry_out(&attempt);
        dfg_target_release(&attempt.target);
        dfg_run_status_release(&attempt.run_status);
        cJSON_Delete(attempt.policy);
    }
    /* finish() and defer() have already told what they wrote. */
    if (worker->result.code != DEFRAG_OK && worker->result.code != DEFRAG_EDEFERRED &&
        !dfg_status_is_final(dfg_get(worker->object, "status")))
        dfg_emit_error(&worker->options.caller, DEFRAG_EVENT_WARNING, &worker->result);
}
