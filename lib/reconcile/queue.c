/* Gives unfinished runs their turn, and deletes finished ones. */
#include "reconcile/queue.h"

#include "reconcile/controller.h"
#include "reconcile/object.h"
#include "reconcile/run.h"
#include "resources/retention.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_RETRY_MS DFG_SECOND
#define LAST_RETRY_MS (30 * DFG_SECOND)

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int by_age(const struct dfg_object *a, const struct dfg_object *b)
{
    return a->created_at != b->created_at ? ORDER(a->created_at, b->created_at)
                                          : ORDER(a->first_version, b->first_version);
}

/* A run that has begun stays at the head of its cluster's queue. */
static bool goes_before(const struct dfg_object *a, const struct dfg_object *b)
{
    bool a_began = a->run.started || a->attempts.with_worker;
    bool b_began = b->run.started || b->attempts.with_worker;

    return a_began != b_began ? a_began : by_age(a, b) < 0;
}

/* New runs first, then whichever has waited longest for its next attempt. */
static int by_urgency(const void *left, const void *right)
{
    const struct dfg_object *a = *(struct dfg_object *const *)left;
    const struct dfg_object *b = *(struct dfg_object *const *)right;

    return a->retry.at != b->retry.at ? ORDER(a->retry.at, b->retry.at) : by_age(a, b);
}

static void mark_queued(struct dfg_controller *controller, struct dfg_object *run)
{
    struct dfg_condition condition = { false, dfg_reason_name(DFG_QUEUED),
                                       "waiting for an older run of this cluster", dfg_now(),
                                       run->generation };

    if (*run->condition.reason || run->attempts.with_worker || !dfg_request_write(controller, run))
        return;

    cJSON *status = cJSON_CreateObject();
    dfg_put_string(status, "phase", "Pending");
    dfg_put_condition(status, DFG_RUN_CONDITION, condition, NULL);
    dfg_write_status(NULL, controller, run, status);
}

/* Starts those whose clusters have just answered, or else the others. */
static void start_heads(struct dfg_controller *controller, struct dfg_object **heads, size_t count,
                        bool answered)
{
    for (size_t i = 0; i < count && heads[i]->retry.at <= dfg_clock_ms(); i++) {
        struct dfg_object *run = heads[i];

        if ((run->record->contact == DFG_CONTACT_ANSWERED) != answered || run->record->sweeping)
            continue;
        if (!dfg_holds_lease(dfg_await_election(controller)))
            return;
        dfg_workers_start(&controller->workers, DFG_WORK_RUN, run->record, run, dfg_reconcile_run);
    }
}

/* When the policy asks something new of a run, its next attempt is due at once. */
static void take_instruction(struct dfg_controller *controller, struct dfg_object *run)
{
    enum dfg_instruction instruction = dfg_instruction_for(run, dfg_policy_of(controller, run));
    bool carried_out =
        run->attempts.instruction == DFG_RUN_IS_UPDATED && instruction == DFG_RUN_GOES_ON;

    if (run->attempts.with_worker)
        return;
    if (instruction != run->attempts.instruction && !carried_out)
        run->retry = (struct dfg_retry){ 0 };
    run->attempts.instruction = instruction;
}

/* It keeps no place in the queue, so a run that someone creates meanwhile goes ahead. */
static bool is_held(const struct dfg_object *run)
{
    return run->attempts.instruction == DFG_RUN_IS_HELD && !run->attempts.unwritten &&
           strcmp(run->condition.reason, DFG_SUSPENDED) == 0;
}

/* It takes no job and no place in the queue, so it holds up no run that could mend the cause. */
static void retry_final_status(struct dfg_controller *controller, struct dfg_object *run)
{
    if (!run->attempts.with_worker && run->retry.at <= dfg_clock_ms() &&
        dfg_holds_lease(dfg_await_election(controller)))
        dfg_workers_start(&controller->workers, DFG_WORK_WRITE_STATUS, run->record, run,
                          dfg_reconcile_run);
}

static bool is_unfinished(const struct dfg_object *run)
{
    return !run->run.finished && run->keeper == DFG_OURS;
}

static bool is_in_queue(const struct dfg_object *run)
{
    return is_unfinished(run) && !run->attempts.ended && !is_held(run);
}

/* Returns the run whose turn it is, or NULL. */
static struct dfg_object *review_runs(struct dfg_controller *controller,
                                      struct dfg_served_cluster *cluster)
{
    struct dfg_object *head = NULL;

    for (struct dfg_object *run = cluster->runs; run; run = run->sibling) {
        if (!is_unfinished(run))
            continue;
        take_instruction(controller, run);
        if (run->attempts.ended)
            retry_final_status(controller, run);
        if (is_in_queue(run) && (!head || goes_before(run, head)))
            head = run;
    }
    if (!head && cluster->contact == DFG_CONTACT_ANSWERED)
        cluster->contact = DFG_CONTACT_UNKNOWN;
    return head;
}

void dfg_start_runs(struct dfg_controller *controller)
{
    const struct dfg_served *served = &controller->shared.served;
    struct dfg_object **heads = calloc(served->count + 1, sizeof(struct dfg_object *));
    size_t count = 0;

    if (!heads)
        return;
    for (size_t i = 0; i < served->count; i++)
        if ((heads[count] = review_runs(controller, served->clusters[i])))
            count++;
    qsort(heads, count, sizeof(struct dfg_object *), by_urgency);
    start_heads(controller, heads, count, true);
    start_heads(controller, heads, count, false);
    for (size_t i = 0; i < count; i++)
        for (struct dfg_object *run = heads[i]->record->runs; run; run = run->sibling)
            if (run != heads[i] && is_in_queue(run))
                mark_queued(controller, run);
    free(heads);
}

void dfg_run_work_ended(struct dfg_controller *controller, struct dfg_object *run,
                        struct dfg_worker *worker)
{
    run->attempts.with_worker = false;
    if (dfg_has_string(worker->object, "metadata.uid", run->ref.uid))
        dfg_cache_put(&controller->runs.cache, dfg_object_new(&dfg_runs, worker->object));
    if (worker->gone) {
        run->keeper = DFG_GOING;
        return;
    }
    run->attempts.ended = !run->run.finished && dfg_status_is_final(worker->unwritten);
    if (run->run.finished) {
        run->retry = (struct dfg_retry){ 0 };
        return;
    }
    run->attempts.unwritten = worker->unwritten;
    worker->unwritten = NULL;
    if (worker->postponed)
        return;
    run->retry.at =
        dfg_later(controller, dfg_back_off(FIRST_RETRY_MS, run->retry.failures++, LAST_RETRY_MS));
}

static bool is_history(struct dfg_controller *controller, struct dfg_object *run)
{
    return run->run.finished && !run->attempts.with_worker && dfg_check_served(controller, run);
}

/* Whether the policy's status has yet to take in the run, or how it ended. */
static bool is_still_needed(const struct dfg_object *policy, const struct dfg_object *run)
{
    /* Its creation seemed to fail, so the tick is open, and only the run's name bars a second. */
    bool unconfirmed = strcmp(policy->condition.reason, DFG_RUN_NOT_CREATED) == 0 &&
                       dfg_run_tick(run) > policy->policy->past.last_tick;

    return unconfirmed || dfg_policy_lists(policy, run->ref.name) ||
           dfg_run_succeeded_at(run) > policy->policy->last_success;
}

static void discard(struct dfg_controller *controller, struct dfg_object *run)
{
    struct dfg_object *policy = dfg_policy_of(controller, run);
    struct defrag_error err;

    if (policy && dfg_check_served(controller, policy) && is_still_needed(policy, run))
        return;
    if (dfg_request_write(controller, run) &&
        dfg_note_write(controller, run, dfg_api_delete(&controller->api, &run->ref, &err), &err))
        run->keeper = DFG_GOING;
}

static struct dfg_past_run past_run_of(struct dfg_object *run)
{
    return (struct dfg_past_run){ run->created_at, run->run.completed_at, run->version,
                                  run->run.changed_cluster, run };
}

static bool has_expired(struct dfg_object *run, int64_t now)
{
    struct dfg_past_run past = past_run_of(run);

    return dfg_past_run_expired(&past, run->run.ttl, now);
}

static void trim(struct dfg_controller *controller, const struct dfg_object *policy, size_t limit)
{
    size_t count = 0;

    for (struct dfg_object *run = policy->runs; run; run = run->next)
        count += is_history(controller, run);

    struct dfg_past_run *runs = count > limit ? calloc(count, sizeof(*runs)) : NULL;
    if (!runs)
        return;
    count = 0;
    for (struct dfg_object *run = policy->runs; run; run = run->next)
        if (is_history(controller, run))
            runs[count++] = past_run_of(run);
    dfg_sort_newest_first(runs, count, dfg_now());
    for (size_t i = dfg_runs_to_keep(runs, count, limit); i < count; i++)
        discard(controller, runs[i].object);
    free(runs);
}

void dfg_prune_runs(struct dfg_controller *controller)
{
    const struct dfg_cache *policies = &controller->policies.cache, *runs = &controller->runs.cache;
    int64_t now = dfg_now();

    for (size_t i = 0; i < runs->count; i++)
        if (has_expired(runs->objects[i], now) && is_history(controller, runs->objects[i]))
            discard(controller, runs->objects[i]);
    for (size_t i = 0; i < policies->count; i++) {
        struct dfg_object *policy = policies->objects[i];

        if (policy->policy->history_limit >= 0 && dfg_check_served(controller, policy))
            trim(controller, policy, (size_t)policy->policy->history_limit);
    }
}
