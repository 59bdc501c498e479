/* Decides for plan -f whether a policy would create a run now, and reports that. */
#include "kube/resources/policy_preview.h"

#include "kube/resources/condition.h"
#include "kube/resources/policy_past.h"
#include "kube/resources/resource.h"

#include <stdlib.h>
#include <string.h>

static void describe(struct defrag_report *report, const struct dfg_policy_verdict *verdict,
                     int64_t rest_ends)
{
    struct defrag_error *result = &report->result;
    struct defrag_error plan = *result;

    *result = (struct defrag_error){ .code = plan.code };
    if (verdict->firing == DFG_POLICY_FIRES)
        dfg_format(result->message, sizeof(result->message), "the policy would create a run now");
    else
        dfg_format(result->message, sizeof(result->message),
                   "the policy would not create a run now: %s", dfg_firing_phrase(verdict->firing));
    if (verdict->firing == DFG_POLICY_RESTING)
        dfg_hint(result, "It rests until %s.", dfg_date_words(rest_ends).text);
    if (verdict->next != DFG_UNKNOWN)
        dfg_hint(result, "Its next scheduled time is %s.", dfg_date_words(verdict->next).text);
    if (*plan.message)
        dfg_hint(result, "As for a run of it: %s", plan.message);
    /* A successful plan's hint suggests run -f, which refuses a policy, so it is dropped. */
    for (char *rest = NULL, *line = strtok_r(plan.hint, "\n", &rest); plan.code && line;
         line = strtok_r(NULL, "\n", &rest))
        dfg_hint(result, "%s", line);
}

void dfg_preview_policy(struct defrag_report *report, const struct dfg_manifest *manifest)
{
    const struct dfg_policy *policy = &manifest->spec.policy;
    struct dfg_policy_past past = dfg_policy_without_future(
        dfg_spec_policy_past(manifest->object, report->started_at), report->started_at);
    const struct dfg_cluster *seen = report->cluster.count ? &report->cluster : NULL;

    past.active = cJSON_GetArraySize(dfg_get(manifest->object, "status.active"));

    struct dfg_policy_verdict verdict = dfg_policy_decide(policy, &past, seen, report->started_at);
    report->attention = verdict.firing == DFG_POLICY_FIRES;
    if (report->result.code == DEFRAG_OK || seen)
        describe(report, &verdict,
                 dfg_policy_rest_ends(policy, &past, dfg_cluster_nospace(&report->cluster)));

    bool failed = report->result.code != DEFRAG_OK && !seen;
    struct dfg_message message = dfg_message_of(&report->result);
    struct dfg_condition condition = {
        !policy->suspend && !failed,
        failed ? dfg_reason_name(report->reason) : dfg_firing_reason(verdict.firing),
        message.text,
        report->completed_at,
        DFG_UNKNOWN,
    };
    cJSON *object = dfg_resource_new(DFG_POLICY_KIND), *status = cJSON_CreateObject();

    dfg_put_time(status, "lastScheduleTime", past.last_tick);
    dfg_put_time(status, "nextScheduleTime", verdict.next);
    dfg_put_condition(status, DFG_POLICY_CONDITION, condition, NULL);
    dfg_put_copy(object, "metadata.name", dfg_get(manifest->object, "metadata.name"));
    dfg_put_copy(object, "metadata.namespace", dfg_get(manifest->object, "metadata.namespace"));
    dfg_spec_copy_annotations(object, manifest->object);
    dfg_put_copy(object, "spec", dfg_get(manifest->object, "spec"));
    dfg_put(object, "status", status);
    free(report->resource);
    report->resource = cJSON_PrintUnformatted(object);
    cJSON_Delete(object);
}
