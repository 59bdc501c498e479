/* Deleting finished runs. */
#include "kube/controller/prune.h"

#include "kube/controller/writes.h"
#include "kube/resources/retention.h"

#include <stdlib.h>
#include <string.h>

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
