/* Working out a policy's status from its runs. */
#include "reconcile/policy_status.h"

#include <string.h>

#define RESTING "Resting"
#define MESSAGE_SIZE 192

static bool is_active(const struct dfg_object *run)
{
    return !run->run.finished && run->keeper != DFG_GOING && run->keeper != DFG_RECORDED;
}

/* Deleted while it was stuck, or cancelled by an edit of its policy. */
static bool is_withdrawn(const struct dfg_object *run)
{
    if (dfg_run_is_waiting(run))
        return run->keeper == DFG_GOING;
    return run->run.finished && !run->run.changed_cluster &&
           strcmp(run->condition.reason, dfg_reason_name(DFG_CANCELLED)) == 0;
}

/* Whether the runs that the status lists were all withdrawn, so that no rest is owed for them. */
static bool owes_no_rest(const struct dfg_object *policy)
{
    bool present = false;

    for (const struct dfg_object *run = policy->runs; run; run = run->next) {
        if (!dfg_policy_lists(policy, run->ref.name))
            continue;
        if (!is_withdrawn(run))
            return false;
        present = true;
    }
    return present || (policy->policy->past.active > 0 && !policy->firing.run_has_worked);
}

/* Whether the last run failed without changing anything, and would be given other fields now. */
static bool was_corrected(const struct dfg_object *policy, int64_t last_run)
{
    if (policy->policy->problem || last_run == DFG_UNKNOWN)
        return false;
    for (const struct dfg_object *run = policy->runs; run; run = run->next)
        if (dfg_run_tick(run) == last_run)
            return run->run.finished && !run->run.complete && !run->run.changed_cluster &&
                   run->run.fingerprint != policy->policy->fingerprint;
    return false;
}

struct dfg_policy_status dfg_policy_tally(const struct dfg_object *policy, int64_t now)
{
    const struct dfg_policy_facts *facts = policy->policy;
    struct dfg_policy_status status = { .past = facts->past,
                                        .next = DFG_UNKNOWN,
                                        .last_success = facts->last_success };
    struct dfg_policy_past *past = &status.past;

    if (owes_no_rest(policy))
        past->last_run = DFG_UNKNOWN;
    if (policy->firing.rescue_tick > 0 && policy->firing.rescue_tick > past->last_tick &&
        !dfg_is_future(policy->firing.rescue_tick, now)) {
        past->last_tick = past->last_run = policy->firing.rescue_tick;
        past->fruitless = policy->firing.rescue_fruitless;
    }
    *past = dfg_policy_without_future(*past, now);
    if (dfg_is_future(status.last_success, now))
        status.last_success = DFG_UNKNOWN;
    past->active = 0;
    for (const struct dfg_object *run = policy->runs; run; run = run->next) {
        bool listed = dfg_policy_lists(policy, run->ref.name);

        past->active += is_active(run);
        status.active_changed |= listed != is_active(run);
        /* The write that counts a run also takes it off the list, so it is counted once. */
        if (listed && run->run.finished && !is_withdrawn(run) &&
            dfg_policy_has_when(&facts->policy))
            past->fruitless = run->run.fruitful ? 0 : past->fruitless + 1;
        /* Another reconciler's new run may show up after the status that lists it. */
        if (is_active(run) && past->last_run == DFG_UNKNOWN && !dfg_is_future(run->created_at, now))
            past->last_run = run->created_at;
        if (dfg_run_succeeded_at(run) > status.last_success)
            status.last_success = dfg_run_succeeded_at(run);
    }
    if (past->active == 0 && was_corrected(policy, past->last_run)) {
        past->last_run = DFG_UNKNOWN;
        past->fruitless = 0;
    }
    status.active_changed |= past->active != facts->past.active;
    return status;
}

/* Without "when", a policy creates its runs whatever a probe has found. */
static bool is_kept_from_probing(const struct dfg_object *policy)
{
    return dfg_policy_has_when(&policy->policy->policy) && policy->record &&
           dfg_is_probe_failure(policy->record->trouble.reason);
}

static bool has_probed(const struct dfg_object *policy)
{
    return policy->record && policy->record->trouble.checked;
}

bool dfg_policy_in_trouble(const struct dfg_object *policy)
{
    if (policy->firing.trouble.reason || is_kept_from_probing(policy))
        return true;
    if (policy->firing.trouble.checked || policy->condition.holds ||
        policy->condition.generation != policy->generation)
        return false;
    return !dfg_is_probe_failure(policy->condition.reason) ||
           (dfg_policy_has_when(&policy->policy->policy) && !has_probed(policy));
}

/* So that a restart does not report a recovery that nobody has seen. */
static bool awaits_probe(const struct dfg_object *policy, const struct dfg_policy_status *status)
{
    const char *stored = policy->condition.reason;

    return status->probe_coming && policy->record && !has_probed(policy) &&
           policy->condition.generation == policy->generation &&
           (dfg_is_probe_failure(stored) || strcmp(stored, DFG_CLUSTER_READ_ONLY) == 0 ||
            strcmp(stored, RESTING) == 0);
}

static void take_trouble(struct dfg_condition *out, const struct dfg_trouble *trouble)
{
    out->reason = trouble->reason;
    out->message = trouble->message ? trouble->message : "";
    /* The policy's runs are what can make the cluster writable again. */
    out->holds = strcmp(out->reason, DFG_CLUSTER_READ_ONLY) == 0;
}

/* A message stays until the reason changes, so it must hold after the rest has ended too. */
static void describe_waiting(struct dfg_condition *out, char buffer[MESSAGE_SIZE],
                             const struct dfg_object *policy, const struct dfg_policy_past *past)
{
    const struct dfg_policy *rules = &policy->policy->policy;
    int64_t rest_ends = dfg_policy_has_when(rules) ? dfg_policy_rest_ends(rules, past, false) : 0;
    const char *words = NULL;

    out->holds = true;
    out->reason = rules->scheduled ? "Scheduled" : "Watching";
    out->message = rules->scheduled ? "runs are created on schedule"
                                    : "a run is created when a member meets spec.when";
    if (rest_ends == 0)
        return;
    if (past->fruitless > 0) {
        out->reason = "BackingOff";
        words = "the last run reclaimed nothing; resting until";
    } else if (policy->firing.resting && past->active == 0) {
        out->reason = RESTING;
        words = "a member meets spec.when, but unless the cluster turns read-only, "
                "spec.minInterval allows no run until";
    } else {
        words = "a run is created when a member meets spec.when, but unless the cluster turns "
                "read-only, spec.minInterval allows none until";
    }
    if (buffer)
        dfg_format(buffer, MESSAGE_SIZE, "%s %s", words, dfg_date_words(rest_ends).text);
    out->message = buffer;
}

/* Returns false if the stored condition is all that we know. The message may need the buffer. */
static bool wanted_condition(struct dfg_condition *out, char buffer[MESSAGE_SIZE],
                             const struct dfg_object *policy,
                             const struct dfg_policy_status *status)
{
    const struct dfg_policy_facts *facts = policy->policy;

    *out = (struct dfg_condition){ .generation = policy->generation };
    if (facts->problem) {
        out->reason = facts->bad_schedule ? "InvalidSchedule" : dfg_reason_name(DFG_INVALID_INPUT);
        out->message = facts->problem;
    } else if (facts->policy.suspend) {
        out->reason = "Suspended";
        out->message = "no runs are created, and those that have touched nothing are held";
    } else if (policy->firing.trouble.reason && !is_kept_from_probing(policy)) {
        take_trouble(out, &policy->firing.trouble);
    } else if (!is_kept_from_probing(policy) &&
               (dfg_policy_in_trouble(policy) || awaits_probe(policy, status))) {
        return false;
    } else if (policy->record && policy->record->trouble.reason) {
        take_trouble(out, &policy->record->trouble);
    } else {
        describe_waiting(out, buffer, policy, &status->past);
    }
    return true;
}

bool dfg_policy_status_is_stored(const struct dfg_object *policy,
                                 const struct dfg_policy_status *status)
{
    const struct dfg_policy_facts *facts = policy->policy;
    /* Cozystack's CRD drops nextScheduleTime, and observedGeneration with it. */
    bool keeps_next = facts->observed_generation != DFG_UNKNOWN;
    struct dfg_condition condition;

    if (wanted_condition(&condition, NULL, policy, status) &&
        (strcmp(condition.reason, policy->condition.reason) != 0 ||
         condition.generation != policy->condition.generation))
        return false;
    return !status->active_changed && !status->new_run &&
           status->past.last_tick == facts->past.last_tick &&
           (status->past.last_run == facts->past.last_run ||
            !dfg_policy_has_when(&facts->policy)) &&
           status->past.fruitless == facts->past.fruitless &&
           status->last_success == facts->last_success &&
           (!keeps_next || status->next == facts->next);
}

/* In a merge patch, only null removes a field. */
static void put_time(cJSON *tree, const char *name, int64_t value)
{
    dfg_put(tree, name, cJSON_CreateNull());
    dfg_put_time(tree, name, value);
}

static void add_active(cJSON *tree, const char *name)
{
    cJSON *entry = cJSON_CreateObject();

    dfg_put_string(entry, "name", name);
    dfg_push(tree, "active", entry);
}

cJSON *dfg_policy_status_tree(const struct dfg_object *policy,
                              const struct dfg_policy_status *status)
{
    cJSON *tree = cJSON_CreateObject();
    struct dfg_condition condition;
    char message[MESSAGE_SIZE];

    dfg_put_integer(tree, "observedGeneration", policy->generation);
    put_time(tree, "lastScheduleTime", status->past.last_tick);
    put_time(tree, "nextScheduleTime", status->next);
    put_time(tree, "lastSuccessfulTime", status->last_success);
    if (dfg_policy_has_when(&policy->policy->policy)) {
        put_time(tree, "lastRunTime", status->past.last_run);
        dfg_put_integer(tree, "fruitlessRuns", status->past.fruitless);
    }
    dfg_put(tree, "active", cJSON_CreateNull());
    for (const struct dfg_object *run = policy->runs; run; run = run->next)
        if (is_active(run))
            add_active(tree, run->ref.name);
    if (status->new_run)
        add_active(tree, status->new_run);
    if (wanted_condition(&condition, message, policy, status)) {
        condition.since = dfg_now();
        dfg_put_condition(tree, DFG_POLICY_CONDITION, condition, &policy->condition);
    }
    return tree;
}
