/* Reads and writes the one condition in an object's status. */
#include "kube/resources/condition.h"

#include "util/units.h"

#include <stdio.h>

struct dfg_condition dfg_condition_of(const cJSON *status, const char *type)
{
    const cJSON *conditions = dfg_get(status, "conditions"), *entry = NULL;

    cJSON_ArrayForEach (entry, conditions)
        if (dfg_has_string(entry, "type", type))
            break;
    return (struct dfg_condition){
        .holds = dfg_has_string(entry, "status", "True"),
        .reason = dfg_get_string(entry, "reason"),
        .message = dfg_get_string(entry, "message"),
        .since = dfg_get_time(entry, "lastTransitionTime"),
        .generation = dfg_get_integer(entry, "observedGeneration"),
    };
}

void dfg_put_condition(cJSON *status, const char *type, struct dfg_condition condition,
                       const struct dfg_condition *stored)
{
    cJSON *entry = cJSON_CreateObject();

    if (stored && stored->since != DFG_UNKNOWN && stored->holds == condition.holds)
        condition.since = stored->since;
    dfg_put_string(entry, "type", type);
    dfg_put_string(entry, "status", condition.holds ? "True" : "False");
    dfg_put_string(entry, "reason", condition.reason);
    dfg_put_string(entry, "message", condition.message);
    dfg_put_time(entry, "lastTransitionTime", condition.since);
    dfg_put_integer(entry, "observedGeneration", condition.generation);
    dfg_put(status, "conditions", cJSON_CreateArray());
    dfg_push(status, "conditions", entry);
}

struct dfg_message dfg_message_of(const struct defrag_error *err)
{
    struct dfg_message message;

    snprintf(message.text, sizeof(message.text), "%s%s%s", err->message, *err->hint ? "\n" : "",
             err->hint);
    return message;
}
