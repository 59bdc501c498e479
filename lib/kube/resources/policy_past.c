/* Reads from a policy's status when it last ran and when it is next due. */
#include "kube/resources/policy_past.h"

#include "kube/client/names.h"
#include "kube/resources/condition.h"

#include <string.h>

static bool was_inactive(const cJSON *policy)
{
    const char *reason = dfg_condition_of(dfg_get(policy, "status"), DFG_POLICY_CONDITION).reason;

    return strcmp(reason, "Suspended") == 0 || strcmp(reason, "InvalidSchedule") == 0 ||
           strcmp(reason, "InvalidInput") == 0;
}

struct dfg_policy_past dfg_spec_policy_past(const cJSON *policy, int64_t now)
{
    struct dfg_policy_past past = {
        .created_at = dfg_get_time(policy, "metadata.creationTimestamp"),
        .last_tick = dfg_get_time(policy, "status.lastScheduleTime"),
        .not_before = dfg_get_time(policy, "status.nextScheduleTime"),
        .last_run = dfg_get_time(policy, "status.lastRunTime"),
        .fruitless = dfg_get_integer(policy, "status.fruitlessRuns"),
    };

    /* A manifest that was never applied is judged as if it had been, just before this minute. */
    if (past.created_at == DFG_UNKNOWN)
        past.created_at = now - now % 60 - 1;
    if (was_inactive(policy))
        past.not_before = now;
    if (past.fruitless < 0 || past.fruitless > INT32_MAX)
        past.fruitless = 0;
    return past;
}
