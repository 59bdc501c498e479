/* What an object tells of its past: its condition, its status and its Events. */
#include "resources/status.h"

#include "kube/names.h"
#include "report/fields.h"
#include "resources/schema.h"
#include "util/system.h"
#include "util/units.h"

#include <stdio.h>
#include <string.h>

/* Reads and writes the one condition in an object's status. */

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

/* Reads from a policy's status when it last ran and when it is next due. */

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

/* Writes a report as the status of an EtcdDefrag. */

static const char *phase_of(const struct defrag_report *report)
{
    if (report->completed_at == DFG_UNKNOWN)
        return "Running";
    if (report->command != DEFRAG_PLAN)
        return report->result.code == DEFRAG_OK ? "Complete" : "Failed";
    /* A plan that would wait, or that finds the cluster full, is still a plan. */
    bool made = report->result.code == DEFRAG_OK || report->result.code == DEFRAG_EDEFERRED ||
                report->result.code == DEFRAG_ENOSPACE;
    return made ? "Pending" : "Failed";
}

cJSON *dfg_resource_status(const struct defrag_report *report)
{
    cJSON *status = cJSON_CreateObject();

    dfg_put_string(status, "phase", phase_of(report));
    dfg_put_fields(status, report, DEFRAG_SUMMARY, 0, DFG_RESOURCE_STATUS);
    if (report->disarmed)
        dfg_put(status, "alarmDisarmed", cJSON_CreateTrue());
    dfg_push_rows(status, "members", report, DEFRAG_MEMBERS, DFG_RESOURCE_STATUS);
    dfg_push_rows(status, "warnings", report, DEFRAG_WARNINGS, DFG_RESOURCE_STATUS);
    if (report->completed_at != DFG_UNKNOWN) {
        struct dfg_message message = dfg_message_of(&report->result);
        struct dfg_condition condition = { report->result.code == DEFRAG_OK,
                                           dfg_reason_name(report->reason), message.text,
                                           report->completed_at, DFG_UNKNOWN };

        dfg_put_condition(status, DFG_RUN_CONDITION, condition, NULL);
    }
    return status;
}

bool dfg_status_is_final(const cJSON *status)
{
    return dfg_has_string(status, "phase", "Complete") || dfg_has_string(status, "phase", "Failed");
}

bool dfg_run_changed_cluster(const cJSON *run)
{
    const cJSON *rows = dfg_get(run, "status.members"), *row = NULL;

    cJSON_ArrayForEach (row, rows)
        if (dfg_has_string(row, "outcome", dfg_outcome_name(DEFRAG_DEFRAGMENTED)) ||
            dfg_has_string(row, "outcome", dfg_outcome_name(DEFRAG_FAILED)))
            return true;
    return dfg_get(run, "status.compactedToRevision") || dfg_get(run, "status.alarmDisarmed") ||
           dfg_get_key(run, "metadata.annotations", DFG_CHANGED_ANNOTATION);
}

/* Posts Kubernetes Events about runs, their members, and policies. */

#define MAX_NOTE 1024

bool dfg_event_post(struct dfg_api *api, const struct dfg_ref *about, enum dfg_tone tone,
                    const char *reason, const char *format, ...)
{
    struct dfg_name name = dfg_fresh_name(about->name);
    struct dfg_ref ref = { &dfg_events, about->namespace_name, name.text, NULL };
    cJSON *event = cJSON_CreateObject(), *regarding = dfg_resource_new(about->of->kind);
    char note[MAX_NOTE + 1];
    struct dfg_host host = dfg_this_host();
    struct defrag_error err;
    va_list args;

    va_start(args, format);
    dfg_vformat(note, sizeof(note), format, args);
    va_end(args);
    dfg_put_string(regarding, "namespace", about->namespace_name);
    dfg_put_string(regarding, "name", about->name);
    dfg_put_string(regarding, "uid", about->uid);
    dfg_put(event, "regarding", regarding);
    dfg_put_micro_time(event, "eventTime");
    dfg_put_string(event, "reportingController", DFG_MANAGER);
    dfg_put_string(event, "reportingInstance", *host.name ? host.name : DFG_MANAGER);
    dfg_put_string(event, "action", about->of == &dfg_runs ? "Defragment" : "Schedule");
    dfg_put_string(event, "type", tone == DFG_WARNING ? "Warning" : "Normal");
    dfg_put_string(event, "reason", reason);
    dfg_put_string(event, "note", note);
    if (dfg_api_create(NULL, api, &ref, event, &err) == DFG_API_OK)
        return true;
    dfg_emit_error(api->caller, DEFRAG_EVENT_WARNING, &err);
    return false;
}

bool dfg_event_post_member(struct dfg_api *api, const struct dfg_ref *run, const cJSON *row)
{
    const char *name = dfg_get_string(row, "name");
    int64_t before = dfg_get_integer(row, "dbSizeBefore");
    int64_t after = dfg_get_integer(row, "dbSizeAfter");

    if (dfg_has_string(row, "outcome", "Failed"))
        return dfg_event_post(api, run, DFG_WARNING, "DefragFailed", "%s failed: %s", name,
                              dfg_get_string(row, "reason"));
    if (!dfg_has_string(row, "outcome", "Defragmented"))
        return true;
    if (before == DFG_UNKNOWN || after == DFG_UNKNOWN)
        return dfg_event_post(api, run, DFG_NORMAL, "Defragmented",
                              "%s was defragmented, but its size could not be read", name);
    return dfg_event_post(api, run, DFG_NORMAL, "Defragmented", "%s went from %s to %s", name,
                          DFG_SIZE(before), DFG_SIZE(after));
}

bool dfg_event_post_end(struct dfg_api *api, const struct dfg_ref *run, const cJSON *status)
{
    struct dfg_condition condition = dfg_condition_of(status, DFG_RUN_CONDITION);
    bool idle = condition.holds && dfg_get_integer(status, "defragmented") <= 0 &&
                !dfg_get(status, "compactedToRevision") && !dfg_get(status, "alarmDisarmed");

    return dfg_event_post(api, run, condition.holds ? DFG_NORMAL : DFG_WARNING,
                          idle ? "NothingToDo" : condition.reason, "%.*s",
                          (int)strcspn(condition.message, "\n"), condition.message);
}
