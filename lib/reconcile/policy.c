/* Acts on what core/schedule.h decides for a policy, and rescues its cluster if no run can be
 * created. */
#include "reconcile/policy.h"

#include "kube/names.h"
#include "reconcile/controller.h"
#include "reconcile/object.h"
#include "reconcile/policy_status.h"
#include "resources/record.h"
#include "resources/status.h"
#include "sweep/sweep.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MAX_NAME_STEM 230

static bool may_rescue(void *context, const struct defrag_report *report)
{
    struct dfg_worker *worker = context;

    return dfg_cluster_nospace(&report->cluster) &&
           dfg_lease_standing(&worker->shared->lease) != DFG_STANDBY;
}

static void record_rescue(struct dfg_worker *worker)
{
    cJSON *run = dfg_run_of_policy(worker->object);
    struct defrag_error err;

    dfg_put_string(run, "metadata.name", dfg_fresh_name(worker->name).text);
    if (dfg_record_write(&worker->api, run, "rescue", worker->report, worker->options.sweep.wait,
                         &err) != DEFRAG_OK)
        dfg_emit(&worker->options.caller, DEFRAG_EVENT_WARNING, NULL,
                 "the sweep was not recorded: %s", err.message);
}

/* On a worker: sweeps a cluster under NOSPACE, and records the run afterwards. */
static void sweep_and_record(void *context)
{
    struct dfg_worker *worker = context;
    struct dfg_sweep_hooks hooks = { .context = worker, .may_go_on = may_rescue };
    struct dfg_target target;
    struct dfg_spec spec;

    if (!dfg_worker_fetch(worker) ||
        dfg_get_integer(worker->object, "metadata.generation") != worker->generation ||
        dfg_spec_read(&spec, worker->object, true, NULL, &worker->result) != DEFRAG_OK)
        return;
    dfg_worker_apply_spec(worker, &spec);
    dfg_emit(&worker->options.caller, DEFRAG_EVENT_STEP, NULL,
             "%s is under NOSPACE and no run can be created: sweeping first",
             worker->cluster->name);
    if (dfg_worker_connect(&target, worker, DEFRAG_RUN) &&
        dfg_sweep(worker->report, &worker->options, &target.connection, &hooks) != DEFRAG_OK &&
        dfg_report_count(worker->report, DEFRAG_FAILED) == 0)
        dfg_worker_check_sockets(worker);
    dfg_target_release(&target);
    if (!worker->report ||
        ((worker->postponed || worker->report->result.code == DEFRAG_ECANCELLED) &&
         dfg_report_count(worker->report, DEFRAG_DEFRAGMENTED) == 0))
        return;
    worker->result = worker->report->result;
    dfg_emit_error(&worker->options.caller,
                   worker->result.code ? DEFRAG_EVENT_WARNING : DEFRAG_EVENT_STEP, &worker->result);
    dfg_worker_count_run(worker);
    record_rescue(worker);
}

static enum dfg_answer store(cJSON **stored, struct dfg_controller *controller,
                             struct dfg_object *policy, const struct dfg_policy_status *status)
{
    cJSON *reply = NULL;
    bool rest_ends = status->past.last_run < policy->policy->past.last_run;
    char before[80];

    dfg_format(before, sizeof(before), "%s", policy->condition.reason);

    enum dfg_answer answer =
        dfg_write_status(&reply, controller, policy, dfg_policy_status_tree(policy, status));
    struct dfg_condition now = dfg_condition_of(dfg_get(reply, "status"), DFG_POLICY_CONDITION);
    bool alarming = !now.holds || strcmp(now.reason, DFG_CLUSTER_READ_ONLY) == 0;
    if (answer == DFG_API_OK && alarming && strcmp(now.reason, before) != 0 &&
        !policy->policy->policy.suspend) {
        int length = (int)strcspn(now.message, "\n");

        dfg_emit(&controller->caller, DEFRAG_EVENT_WARNING, NULL, "%.*s", length, now.message);
        dfg_event_post(&controller->api, &policy->ref, DFG_WARNING, now.reason, "%.*s", length,
                       now.message);
    }
    if (answer == DFG_API_OK && !policy->firing.trouble.reason)
        policy->retry.failures = 0;
    /* Its run was deleted or the policy corrected, so the next need not wait for the usual time to
     * probe. */
    if (answer == DFG_API_OK && rest_ends && !policy->firing.trouble.reason)
        policy->firing.probed_tick = 0;
    if (stored)
        *stored = reply;
    else
        cJSON_Delete(reply);
    return answer;
}

static enum dfg_answer create_run(struct dfg_controller *controller, struct dfg_object *policy,
                                  const cJSON *stored, const char *name, struct defrag_error *err)
{
    struct dfg_ref ref = { &dfg_runs, policy->ref.namespace_name, name, NULL };
    cJSON *created = NULL;
    enum dfg_answer answer =
        dfg_api_create(&created, &controller->api, &ref, dfg_run_of_policy(stored), err);

    /* The name comes from the tick, so this is an earlier try whose reply was lost. */
    if (answer == DFG_API_CONFLICT)
        answer = dfg_api_get(&created, &controller->api, &ref, err);
    if (answer == DFG_API_OK) {
        dfg_cache_put(&controller->runs.cache, dfg_object_new(&dfg_runs, created));
        dfg_emit(&controller->caller, DEFRAG_EVENT_STEP, NULL, "created EtcdDefrag %s", name);
        dfg_event_post(&controller->api, &policy->ref, DFG_NORMAL, "StampedRun",
                       "created EtcdDefrag %s", name);
        dfg_set_trouble(&policy->firing.trouble, NULL, NULL);
        policy->firing.linked_after = controller->pass;
        controller->work_left = true;
    }
    cJSON_Delete(created);
    return answer;
}

/* After a write whose reply was lost. If it was carried out, nobody else will create the run. */
static bool lists_run(cJSON **stored, struct dfg_controller *controller, struct dfg_object *policy,
                      const char *name)
{
    struct defrag_error err;

    return dfg_api_get(stored, &controller->api, &policy->ref, &err) == DFG_API_OK &&
           dfg_cache_put(&controller->policies.cache, dfg_object_new(&dfg_policies, *stored)) &&
           dfg_policy_lists(policy, name);
}

/* The tick is stored first, by resourceVersion, so no restart or replica can use it again. */
static enum dfg_answer fire(struct dfg_controller *controller, struct dfg_object *policy,
                            struct dfg_policy_status before,
                            const struct dfg_policy_verdict *verdict)
{
    const char *stem =
        strlen(policy->ref.name) <= MAX_NAME_STEM ? policy->ref.name : policy->ref.uid;
    struct dfg_policy_status after = before;
    struct defrag_error err;
    cJSON *stored = NULL;
    char name[254];

    dfg_format(name, sizeof(name), "%s-%" PRId64, stem, verdict->tick);
    after.past.last_tick = after.past.last_run = verdict->tick;
    after.new_run = name;

    int failures = policy->retry.failures;
    enum dfg_answer answer = store(&stored, controller, policy, &after);
    if (answer == DFG_API_TROUBLE && lists_run(&stored, controller, policy, name))
        answer = DFG_API_OK;
    if (answer == DFG_API_OK &&
        (answer = create_run(controller, policy, stored, name, &err)) != DFG_API_OK) {
        /* Give the tick back, to be tried again. */
        before.next = policy->policy->policy.scheduled ? verdict->tick : DFG_UNKNOWN;
        dfg_set_trouble(&policy->firing.trouble, DFG_RUN_NOT_CREATED, &err);
        store(NULL, controller, policy, &before);
        policy->retry.failures = failures;
        dfg_note_write(controller, policy, DFG_API_REFUSED, &err);
    }
    cJSON_Delete(stored);
    return answer;
}

static void rescue(struct dfg_controller *controller, struct dfg_object *policy,
                   const struct dfg_policy_past *past, int64_t tick)
{
    if (controller->settings.watch && dfg_workers_start(&controller->workers, DFG_WORK_RESCUE,
                                                        policy->record, policy, sweep_and_record)) {
        policy->firing.rescuing = true;
        policy->firing.rescue_tick = tick;
        policy->firing.rescue_fruitless = past->fruitless + 1;
    }
}

void dfg_rescue_ended(struct dfg_object *policy, const struct dfg_worker *worker)
{
    policy->firing.rescuing = false;
    if (worker->report && worker->report->disarmed)
        policy->firing.rescue_fruitless = 0;
    if (worker->postponed)
        policy->firing.rescue_tick = policy->firing.probed_tick = 0;
}

/* A probe's result is not kept, so it is acted on at once, even if this pass is out of time. */
static bool may_act(struct dfg_controller *controller, const struct dfg_object *policy, bool probed)
{
    return probed ? dfg_await_election(controller) == DFG_ELECTED
                  : dfg_request_write(controller, policy);
}

static void fire_or_rescue(struct dfg_controller *controller, struct dfg_object *policy,
                           const struct dfg_policy_status *status,
                           const struct dfg_policy_verdict *verdict, const struct dfg_cluster *seen)
{
    bool api_full = dfg_await_election(controller) == DFG_CARETAKER;

    if (may_act(controller, policy, seen)) {
        enum dfg_answer answer = fire(controller, policy, *status, verdict);

        api_full = answer == DFG_API_FULL;
        if (answer != DFG_API_OK) {
            policy->firing.probed_tick = 0;
            policy->firing.probe_after = policy->retry.at;
        }
    }
    if (api_full && seen && dfg_cluster_nospace(seen))
        rescue(controller, policy, &status->past, verdict->tick);
}

static void tell_skipped(struct dfg_controller *controller, const struct dfg_object *policy,
                         const struct dfg_policy_verdict *verdict)
{
    struct defrag_words tick = dfg_date_words(verdict->tick);
    const char *why = dfg_firing_phrase(verdict->firing);

    dfg_emit(&controller->caller, DEFRAG_EVENT_STEP, NULL, "no run for %s: %s", tick.text, why);
    if (verdict->firing == DFG_POLICY_MISSED || verdict->firing == DFG_POLICY_BUSY)
        dfg_event_post(&controller->api, &policy->ref,
                       verdict->firing == DFG_POLICY_MISSED ? DFG_WARNING : DFG_NORMAL,
                       dfg_firing_reason(verdict->firing), "no run for %s: %s", tick.text, why);
}

/* It has ended but cannot say so, or whoever took over its status has left it unfinished. */
static bool is_abandoned(const struct dfg_object *run, int64_t overdue_since)
{
    return !run->run.finished &&
           (run->keeper == DFG_FOREIGN
                ? run->created_at < overdue_since || dfg_is_future(run->created_at, dfg_now())
                : run->keeper == DFG_OURS && run->attempts.ended);
}

static struct dfg_policy_verdict decide(const struct dfg_controller *controller,
                                        const struct dfg_object *policy,
                                        struct dfg_policy_past past, const struct dfg_cluster *seen)
{
    struct dfg_policy rules = policy->policy->policy;
    int64_t deadline = controller->shared.options.sweep.deadline / DFG_SECOND;

    if (policy->policy->problem)
        return (struct dfg_policy_verdict){ DFG_POLICY_NOT_YET, DFG_UNKNOWN, DFG_UNKNOWN };
    /* A tick that we keep failing at must not turn into a run in the middle of the day. */
    if (dfg_policy_in_trouble(policy) && rules.starting_deadline == DFG_UNKNOWN)
        rules.starting_deadline = deadline;
    for (const struct dfg_object *run = policy->runs; run; run = run->next)
        past.active -= is_abandoned(run, controller->now - deadline);
    return dfg_policy_decide(&rules, &past, seen, controller->now);
}

/* If the policy fires, the trouble stands until the run exists, so a retry is no transition. */
static void review_trouble(struct dfg_object *policy, const struct dfg_policy_verdict *verdict,
                           bool probed)
{
    struct defrag_error err;

    if (verdict->firing == DFG_POLICY_NO_QUOTA) {
        dfg_fail(&err, DEFRAG_EFAILED, "spec.when asks about the quota, which etcd does not tell");
        dfg_hint(&err, "Use when.freeSpaceAbove, or give reconcile --etcd-storage-quota-bytes.");
        dfg_set_trouble(&policy->firing.trouble, dfg_reason_name(DFG_QUOTA_UNKNOWN), &err);
    } else if (verdict->firing == DFG_POLICY_BUSY ||
               (probed && verdict->firing != DFG_POLICY_FIRES)) {
        dfg_set_trouble(&policy->firing.trouble, NULL, NULL);
    }
}

/* Asks the API server for a run that the cache lacks. Returns true unless the run has turned up or
 * cannot be asked for now. A list, unlike a get, also tells whether the run matches our -l. */
static bool confirm_run(struct dfg_controller *controller, struct dfg_object *policy,
                        const char *name)
{
    struct dfg_cache *runs = &controller->runs.cache;
    struct dfg_listing listing = { .ref = { &dfg_runs, policy->ref.namespace_name, name, NULL },
                                   .selector = controller->runs.listing.selector };
    struct defrag_error err;

    if (dfg_cache_find(runs, &listing.ref) || !dfg_is_object_name(name))
        return true;
    if (dfg_clock_ms() < policy->retry.at)
        return false;
    dfg_caller_for(controller, policy);
    if (dfg_cache_list(runs, &controller->api, &listing, &err) != DFG_API_OK)
        return dfg_note_write(controller, policy, DFG_API_TROUBLE, &err);

    if (!dfg_cache_find(runs, &listing.ref))
        return true;
    policy->firing.linked_after = controller->pass;
    controller->work_left = true;
    return false;
}

/* The watch of runs may lag behind that of policies, so a run that another reconciler has created
 * can be missing from the cache. Taking it for deleted would let a second one start beside it. */
static bool knows_its_runs(struct dfg_controller *controller, struct dfg_object *policy)
{
    const char *names = policy->policy->active;
    char name[254];

    if (policy->firing.runs_confirmed == policy->version)
        return true;
    for (int length = 0; sscanf(names, "%253s%n", name, &length) == 1; names += length)
        if (!confirm_run(controller, policy, name))
            return false;
    policy->firing.runs_confirmed = policy->version;
    return true;
}

void dfg_reconcile_policy(struct dfg_controller *controller, struct dfg_object *policy,
                          const struct dfg_cluster *seen)
{
    policy->firing.awaited_tick = 0;
    /* Its new run is not linked to it until the next pass, and a rescue has no outcome yet. */
    if (policy->firing.linked_after == controller->pass || policy->firing.rescuing ||
        !knows_its_runs(controller, policy))
        return;

    struct dfg_policy_status status = dfg_policy_tally(policy, dfg_now());
    struct dfg_policy_verdict verdict = decide(controller, policy, status.past, seen);

    status.next = verdict.next;
    status.probe_coming =
        dfg_monitors_clusters(&controller->settings) || !policy->policy->policy.scheduled;
    if (seen)
        policy->firing.resting = verdict.firing == DFG_POLICY_RESTING;
    review_trouble(policy, &verdict, seen);
    if (verdict.firing == DFG_POLICY_FIRES) {
        fire_or_rescue(controller, policy, &status, &verdict, seen);
        return;
    }
    if (verdict.firing == DFG_POLICY_MUST_PROBE)
        policy->firing.awaited_tick = verdict.next;
    if (verdict.tick != DFG_UNKNOWN)
        status.past.last_tick = verdict.tick;
    if (!dfg_policy_status_is_stored(policy, &status) && may_act(controller, policy, seen) &&
        store(NULL, controller, policy, &status) == DFG_API_OK && verdict.tick != DFG_UNKNOWN)
        tell_skipped(controller, policy, &verdict);
}

static void take_probe(struct dfg_controller *controller, struct dfg_object *policy,
                       const struct defrag_report *report)
{
    policy->firing.probed_tick = policy->firing.awaited_tick;
    if (!report)
        return;
    if (dfg_cluster_answered(&report->cluster)) {
        dfg_reconcile_policy(controller, policy, &report->cluster);
        return;
    }

    struct defrag_error failure = report->result;
    failure.code = DEFRAG_EFAILED;
    dfg_note_outcome(controller, dfg_caller_for(controller, policy)->object, &failure);
}

void dfg_probe_ended(struct dfg_controller *controller, struct dfg_served_cluster *cluster,
                     const struct defrag_report *report)
{
    for (struct dfg_object *policy = cluster->policies; policy; policy = policy->sibling)
        if (dfg_policy_awaits_probe(policy, dfg_clock_ms()))
            take_probe(controller, policy, report);
}
