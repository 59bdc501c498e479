/* One attempt to carry out an EtcdDefrag. A deferred run is tried again later, not waited for. */
#include "kube/controller/follow_policy.h"
#include "kube/controller/run_status.h"
#include "kube/resources/events.h"
#include "sweep/sweep.h"

#include <inttypes.h>
#include <string.h>

/* The sweep does not renew its lock while it is in a hook. */
#define HOOK_TIME_MS (15 * DFG_SECOND)
#define CATCH_UP_MS (10 * DFG_SECOND)

struct attempt {
    struct dfg_task *task;
    struct dfg_ledger ledger;
    struct dfg_target target;
    int64_t deadline; /* The run's own or else the reconciler's, from the first attempt. */
    bool halted;      /* By us, so the report's "cancelled" is not the whole story. */
    bool scaling;     /* That is why. */
    enum dfg_instruction instruction; /* What its policy last asked. */
    cJSON *policy;                    /* As last read, or NULL. */
};

static bool is_running(const struct attempt *attempt)
{
    return strcmp(dfg_ledger_condition(&attempt->ledger).reason, "Running") == 0;
}

/* A run that says Running is at work, or its runner is away. Neither counts as waiting. */
static bool is_waiting(const cJSON *status)
{
    return dfg_get(status, "startedAt") &&
           strcmp(dfg_condition_of(status, DFG_RUN_CONDITION).reason, "Running") != 0;
}

static bool write_running(struct attempt *attempt)
{
    return dfg_ledger_write(&attempt->ledger,
                            dfg_ledger_status(&attempt->ledger, "Running", true, "Running",
                                              "defragmenting one member at a time"));
}

static bool already_done(void *context, const char *member_name)
{
    const struct attempt *attempt = context;

    return dfg_ledger_has_done(&attempt->ledger, member_name);
}

static int64_t wanted_members(const struct attempt *attempt)
{
    return dfg_get_integer(attempt->target.cluster, "status.observed.replicas");
}

/* Also counts what has not been stored yet. */
static bool has_changed_cluster(const struct attempt *attempt)
{
    const struct defrag_report *report = attempt->task->report;

    return dfg_get_integer(attempt->ledger.earlier, "defragmented") > 0 ||
           (report &&
            (report->compacted_to != DFG_UNKNOWN || dfg_report_count(report, DFG_DEFRAGMENTED)));
}

/* Reads the run's policy afresh. False, with the task's result set, if that fails. */
static bool consult_policy(struct attempt *attempt)
{
    struct dfg_task *task = attempt->task;
    struct dfg_object *run = dfg_object_new(&dfg_runs, task->object), *policy = NULL;
    struct dfg_ref ref = { &dfg_policies, task->namespace_name, run ? run->run.policy_name : NULL,
                           NULL };
    struct defrag_error err;
    enum dfg_answer answer = ref.name && dfg_is_object_name(ref.name)
                                 ? dfg_api_get(&attempt->policy, &task->api, &ref, &err)
                                 : DFG_API_ABSENT;
    bool owned = run && answer == DFG_API_OK &&
                 dfg_has_string(attempt->policy, "metadata.uid", run->run.policy_uid);

    task->result = (struct defrag_error){ 0 };
    if (!run || (owned && !(policy = dfg_object_new(&dfg_policies, attempt->policy)))) {
        dfg_fail_memory(&task->result);
    } else if (answer != DFG_API_OK && answer != DFG_API_ABSENT && answer != DFG_API_UNSERVED) {
        task->result = err;
    } else {
        run->run.changed_cluster |= has_changed_cluster(attempt);
        attempt->instruction = dfg_instruction_for(run, policy);
    }
    dfg_object_free(run);
    dfg_object_free(policy);
    return task->result.code == DEFRAG_OK;
}

/* Until the sweep changes the cluster, an edit or a suspension of its policy ends the attempt. */
static bool policy_still_agrees(struct attempt *attempt)
{
    return has_changed_cluster(attempt) || attempt->ledger.api_full ||
           (consult_policy(attempt) && attempt->instruction == DFG_RUN_GOES_ON);
}

static bool may_go_on(void *context, const struct defrag_report *report)
{
    struct attempt *attempt = context;
    struct dfg_task *task = attempt->task;
    bool nospace = dfg_cluster_nospace(&report->cluster);

    attempt->scaling = !nospace && wanted_members(attempt) > 0 &&
                       wanted_members(attempt) != (int64_t)dfg_cluster_voters(&report->cluster);
    attempt->halted = attempt->scaling || dfg_lease_standing(&task->shared->lease) == DFG_STANDBY;
    if (attempt->halted)
        return false;
    task->api.give_up_at = dfg_clock_ms() + HOOK_TIME_MS;
    bool ours = dfg_ledger_refresh(&attempt->ledger) && policy_still_agrees(attempt) &&
                dfg_ledger_claim(&attempt->ledger, &attempt->target) &&
                ((is_running(attempt) && !task->unwritten) || write_running(attempt));
    task->api.give_up_at = 0;
    /* The API server may be failing because this very cluster is its etcd. */
    attempt->halted = !ours && !(nospace && task->result.code != DEFRAG_OK);
    return !attempt->halted;
}

static void member_done(void *context, const struct defrag_report *report)
{
    struct attempt *attempt = context;

    (void)report;
    attempt->task->api.give_up_at = dfg_clock_ms() + HOOK_TIME_MS;
    write_running(attempt);
    attempt->task->api.give_up_at = 0;
}

/* The metrics are of whole runs, not of attempts, so that they mean what those of `run` do. */
static void count(struct attempt *attempt, enum dfg_reason reason,
                  const struct defrag_error *result)
{
    struct dfg_task *task = attempt->task;

    if (!task->report && !(task->report = dfg_report_new(DEFRAG_RUN, &task->options, dfg_now())))
        return;
    task->report->started_at = attempt->ledger.started_at;
    dfg_report_end(task->report, reason, result, dfg_now());
    dfg_task_count(task);
}

static void finish(struct attempt *attempt, enum dfg_reason reason, struct defrag_error result)
{
    struct dfg_task *task = attempt->task;
    bool good = result.code == DEFRAG_OK;
    cJSON *status = dfg_ledger_status(&attempt->ledger, good ? "Complete" : "Failed", good,
                                      dfg_reason_name(reason), dfg_message_of(&result).text);

    dfg_tell(&task->options, good ? DEFRAG_EVENT_STEP : DEFRAG_EVENT_WARNING, &result);
    count(attempt, reason, &result);
    /* A run that gave up waiting is not tried again, so to a single pass it has failed. */
    if (result.code == DEFRAG_EDEFERRED)
        result.code = DEFRAG_EFAILED;
    if (dfg_ledger_write(&attempt->ledger, status))
        task->result = result;
}

static bool is_overdue(const struct attempt *attempt)
{
    return (dfg_now() - attempt->ledger.started_at) * DFG_SECOND >= attempt->deadline;
}

static void give_up(struct attempt *attempt, const char *reason, const char *message)
{
    struct defrag_error result;

    dfg_fail(&result, DEFRAG_EDEFERRED,
             "gave up after the deadline of %s; the last reason was %s: %.*s",
             DFG_TIME(attempt->deadline), reason, (int)strcspn(message, "\n"), message);
    finish(attempt, DFG_DEADLINE_EXCEEDED, result);
}

/* The message may differ each time, in how long something took. That is no news. */
static bool is_news(const struct attempt *attempt, const char *reason)
{
    const struct dfg_task *task = attempt->task;
    struct dfg_condition stored = dfg_ledger_condition(&attempt->ledger);

    return strcmp(stored.reason, reason) != 0 || stored.generation != task->generation ||
           dfg_get_time(task->object, "status.startedAt") != attempt->ledger.started_at ||
           task->unwritten;
}

static void hold(struct attempt *attempt)
{
    if (!is_news(attempt, DFG_SUSPENDED))
        return;
    dfg_emit(&attempt->task->options, DEFRAG_EVENT_STEP, NULL, DFG_HELD_MESSAGE);
    dfg_ledger_write(&attempt->ledger, dfg_ledger_status(&attempt->ledger, NULL, false,
                                                         DFG_SUSPENDED, DFG_HELD_MESSAGE));
}

static void defer(struct attempt *attempt, enum dfg_reason why, const struct defrag_error *cause)
{
    struct dfg_task *task = attempt->task;
    const char *reason = dfg_reason_name(why);
    bool news = is_news(attempt, reason);

    if (is_overdue(attempt)) {
        give_up(attempt, reason, cause->message);
        return;
    }
    if (news)
        dfg_tell(&task->options, DEFRAG_EVENT_WARNING, cause);
    if (!news ||
        dfg_ledger_write(&attempt->ledger, dfg_ledger_status(&attempt->ledger, NULL, false, reason,
                                                             dfg_message_of(cause).text))) {
        task->result = *cause;
        task->result.code = DEFRAG_EDEFERRED;
    }
}

static bool may_pass(const struct defrag_report *report)
{
    bool untouched = dfg_report_count(report, DFG_FAILED) == 0;

    return report->result.code == DEFRAG_EDEFERRED ||
           (untouched &&
            (report->reason == DFG_UNREACHABLE_CLUSTER || report->reason == DFG_ACCESS_DENIED));
}

static void conclude(struct attempt *attempt)
{
    struct dfg_task *task = attempt->task;
    struct defrag_report *report = task->report;

    if (attempt->scaling) {
        dfg_fail(&report->result, DEFRAG_EDEFERRED,
                 "the cluster has %zu voting members, but its EtcdCluster wants %" PRId64,
                 dfg_cluster_voters(&report->cluster), wanted_members(attempt));
        report->reason = DFG_CLUSTER_NOT_HEALTHY;
    } else if (attempt->halted && attempt->instruction != DFG_RUN_GOES_ON) {
        return; /* The next attempt does what the policy asks. */
    } else if (attempt->halted || report->result.code == DEFRAG_ECANCELLED) {
        if (attempt->halted && task->result.code == DEFRAG_OK)
            dfg_emit(&task->options, DEFRAG_EVENT_STEP, NULL,
                     "stopped, because the run was deleted or has been taken over");
        return;
    }
    if (may_pass(report))
        defer(attempt, report->reason, &report->result);
    else
        finish(attempt, report->reason, report->result);
}

static void sweep(struct attempt *attempt)
{
    struct dfg_task *task = attempt->task;
    int64_t wait = task->shared->options.wait;
    /* A member may need a moment to catch up, and that is no reason to give up the job. */
    struct dfg_sweep_hooks hooks = { attempt, already_done, may_go_on, member_done,
                                     wait < CATCH_UP_MS ? wait : CATCH_UP_MS };
    bool found = dfg_task_connect(&attempt->target, task, DEFRAG_RUN);

    found = found && dfg_task_ping(task, &attempt->target.connection);
    if (!task->report || task->postponed ||
        (!dfg_ledger_claim(&attempt->ledger, &attempt->target) && !attempt->ledger.api_full))
        return;
    if (found)
        dfg_sweep(task->report, &task->options, &attempt->target.connection, &hooks);
    conclude(attempt);
}

static bool belongs_to_rival(struct attempt *attempt)
{
    struct dfg_task *task = attempt->task;
    const char *runner = attempt->ledger.runner;
    enum dfg_liveness rival = dfg_lease_rival(&task->shared->lease, &task->api, runner);
    int64_t since = dfg_get_time(task->object, "metadata.creationTimestamp");
    bool stale = (dfg_now() - since) * DFG_SECOND >= task->options.deadline ||
                 dfg_is_future(since, dfg_now());

    /* Between attempts a run is nobody's: its labels may have moved it out of the rival's sight. */
    attempt->ledger.rival_waits = rival != DFG_GONE && is_waiting(dfg_get(task->object, "status"));
    if (rival == DFG_GONE || attempt->ledger.rival_waits || (rival == DFG_CANNOT_TELL && stale))
        return false;
    if (!task->is_retry)
        dfg_emit(&task->options, DEFRAG_EVENT_STEP, NULL, "left to the reconciler %s", runner);
    return true;
}

static void begin(struct attempt *attempt, const cJSON *run)
{
    struct dfg_task *task = attempt->task;
    struct dfg_condition condition = dfg_condition_of(attempt->ledger.earlier, DFG_RUN_CONDITION);
    bool waiting = is_waiting(attempt->ledger.earlier);
    struct defrag_error err;
    struct dfg_spec spec;

    if (dfg_spec_read(&spec, run, false, NULL, &err) != DEFRAG_OK) {
        finish(attempt, DFG_INVALID_INPUT, err);
        return;
    }
    dfg_spec_apply(&task->options, &spec);
    attempt->deadline = task->options.deadline;
    if (waiting && is_overdue(attempt)) {
        give_up(attempt, condition.reason, condition.message);
    } else if (strcmp(spec.cluster, task->cluster) == 0) {
        if (waiting)
            task->options.deadline -= (dfg_now() - attempt->ledger.started_at) * DFG_SECOND;
        sweep(attempt);
    }
}

static bool update(struct attempt *attempt)
{
    struct dfg_task *task = attempt->task;

    attempt->instruction = DFG_RUN_GOES_ON;
    /* If the API server's etcd is full, the run as it stands may be what mends that. */
    if (!dfg_ledger_edit(&attempt->ledger, dfg_template_patch(task->object, attempt->policy)))
        return attempt->ledger.api_full;
    dfg_emit(&task->options, DEFRAG_EVENT_STEP, NULL, "updated from its policy");
    dfg_announce(&task->api, &task->ref, DFG_NORMAL, "Updated", "updated from its policy");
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

    /* The options borrow from the spec, and task->object is replaced by every write. */
    cJSON *run = cJSON_Duplicate(attempt->task->object, true);
    if (run)
        begin(attempt, run);
    else
        dfg_fail_memory(&attempt->task->result);
    cJSON_Delete(run);
}

void dfg_attempt_run(struct dfg_task *task)
{
    struct attempt attempt = { .task = task };

    if (dfg_task_fetch(task) && !dfg_status_is_final(dfg_get(task->object, "status"))) {
        dfg_ledger_init(&attempt.ledger, task);
        if ((dfg_get(task->object, "status") || task->unwritten) && !attempt.ledger.earlier)
            dfg_fail_memory(&task->result);
        else if (belongs_to_rival(&attempt))
            task->result.code = DEFRAG_OK;
        else if (task->kind == DFG_WRITE_UP)
            dfg_ledger_write(&attempt.ledger, cJSON_Duplicate(task->unwritten, true));
        else
            carry_out(&attempt);
        dfg_target_release(&attempt.target);
        dfg_ledger_release(&attempt.ledger);
        cJSON_Delete(attempt.policy);
    }
    /* finish() and defer() have already told what they wrote. */
    if (task->result.code != DEFRAG_OK && task->result.code != DEFRAG_EDEFERRED &&
        !dfg_status_is_final(dfg_get(task->object, "status")))
        dfg_tell(&task->options, DEFRAG_EVENT_WARNING, &task->result);
}
