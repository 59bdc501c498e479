#include "kube/resources/resource.h"

#include "report/status_json.h"
#include "util/yaml.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

cJSON *dfg_resource_new(const char *kind)
{
    cJSON *object = cJSON_CreateObject();

    dfg_put_string(object, "apiVersion", DFG_API_VERSION);
    dfg_put_string(object, "kind", kind);
    return object;
}

static void put_quantity(cJSON *object, const char *path, int64_t bytes)
{
    static const char *const units[] = { "", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei" };
    size_t unit = 0;
    char text[32];

    if (bytes == 0)
        return;
    for (; bytes % DFG_KIB == 0 && unit + 1 < DFG_COUNT(units); unit++)
        bytes /= DFG_KIB;
    snprintf(text, sizeof(text), "%" PRId64 "%s", bytes, units[unit]);
    dfg_put_string(object, path, text);
}

void dfg_resource_put_spec(cJSON *object, const struct defrag_report *report)
{
    const struct dfg_rule *rule = &report->rule;

    if (rule->expression)
        dfg_put_key(object, "metadata.annotations", DFG_EXPRESSION_ANNOTATION,
                    cJSON_CreateString(rule->expression));
    if (rule->all)
        dfg_put(object, "spec.rule.all", cJSON_CreateTrue());
    put_quantity(object, "spec.rule.freeSpaceAbove", rule->free_space_above);
    if (rule->quota_usage_above) {
        char share[24];

        snprintf(share, sizeof(share), "%" PRId64 "%%", rule->quota_usage_above);
        dfg_put_string(object, "spec.rule.quotaUsageAbove", share);
    }
    put_quantity(object, "spec.rule.minReclaim", rule->min_reclaim);
    dfg_put_integer(object, "spec.minAvailable", report->min_available);
    if (report->compaction)
        dfg_put(object, "spec.compaction", cJSON_CreateTrue());
}

static void put_forecast(cJSON *row, const struct dfg_forecast *forecast)
{
    if (forecast->basis == DEFRAG_BASIS_NONE)
        return;
    dfg_put_integer(row, "forecast.pauseMilliseconds", forecast->pause_ms);
    dfg_put_integer(row, "forecast.lowMilliseconds", forecast->low_ms);
    dfg_put_integer(row, "forecast.highMilliseconds", forecast->high_ms);
    dfg_put_integer(row, "forecast.diskNeededBytes", forecast->disk_needed);
    dfg_put_string(row, "forecast.basis", dfg_basis_name(forecast->basis));
}

static cJSON *member_row(const struct dfg_member *member)
{
    const struct dfg_record *record = &member->record;
    cJSON *row = cJSON_CreateObject();
    int64_t reclaimed = 0;

    dfg_put_string(row, "name", member->name);
    dfg_put_string(row, "id", member->id_text);
    dfg_put_string(row, "role", dfg_member_role(member));
    dfg_put_string(row, "outcome", dfg_outcome_name(record->outcome));
    if (record->reason != DFG_NO_REASON)
        dfg_put_string(row, "reason", dfg_reason_name(record->reason));
    dfg_put_integer(row, "dbSizeBefore", record->size_before);
    dfg_put_integer(row, "dbSizeInUse", record->in_use_before);
    dfg_put_integer(row, "dbSizeAfter", record->size_after);
    dfg_put_integer(row, "quota", member->quota == DFG_NO_QUOTA ? 0 : member->quota);
    if (dfg_member_reclaimed(&reclaimed, member))
        dfg_put(row, "reclaimedBytes", dfg_integer(reclaimed));
    dfg_put_integer(row, "pauseMilliseconds", record->pause_ms);
    dfg_put_time(row, "finishedAt", record->finished_at);
    put_forecast(row, &record->forecast);
    return row;
}

struct dfg_message dfg_message_of(const struct defrag_error *err)
{
    struct dfg_message message;

    snprintf(message.text, sizeof(message.text), "%s%s%s", err->message, *err->hint ? "\n" : "",
             err->hint);
    return message;
}

void dfg_resource_add_owner(cJSON *object, const char *kind, const char *name, const char *uid)
{
    cJSON *owner = dfg_resource_new(kind);

    dfg_put_string(owner, "name", name);
    dfg_put_string(owner, "uid", uid);
    dfg_put(owner, "controller", cJSON_CreateTrue());
    dfg_push(object, "metadata.ownerReferences", owner);
}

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
    if (report->command != DEFRAG_PLAN) {
        dfg_put_time(status, "startedAt", report->started_at);
        dfg_put_time(status, "completedAt", report->completed_at);
    }
    dfg_put_integer(status, "defragmented", (int64_t)dfg_report_count(report, DEFRAG_DEFRAGMENTED));
    dfg_put_integer(status, "compactedToRevision", report->compacted_to);
    if (report->disarmed)
        dfg_put(status, "alarmDisarmed", cJSON_CreateTrue());
    for (size_t i = 0; i < report->cluster.count; i++)
        dfg_push(status, "members", member_row(dfg_report_member(report, i)));
    for (size_t i = 0; i < report->warning_count; i++)
        dfg_push(status, "warnings", cJSON_CreateString(report->warnings[i]));
    if (report->completed_at != DFG_UNKNOWN) {
        struct dfg_message message = dfg_message_of(&report->result);
        struct dfg_condition condition = { report->result.code == DEFRAG_OK,
                                           dfg_reason_name(report->reason), message.text,
                                           report->completed_at, DFG_UNKNOWN };

        dfg_put_condition(status, DFG_RUN_CONDITION, condition, NULL);
    }
    return status;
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

/* report->resource holds the object's identity, or all of a policy. */
static cJSON *document_of(const struct defrag_report *report)
{
    if (report->command == DEFRAG_STATUS)
        return dfg_status_json(report);

    cJSON *object = report->resource ? dfg_json_parse(report->resource, strlen(report->resource))
                                     : dfg_resource_new(DFG_RUN_KIND);
    if (!dfg_has_string(object, "kind", DFG_POLICY_KIND)) {
        dfg_resource_put_spec(object, report);
        dfg_put(object, "status", dfg_resource_status(report));
    }
    return object;
}

/* cJSON lays out with tabs, which YAML readers refuse. Those within strings are escaped. */
char *defrag_report_render(const struct defrag_report *report, enum defrag_format format)
{
    cJSON *document = document_of(report);
    char *text = format == DEFRAG_YAML ? dfg_yaml_write(document) : dfg_json_write(document);

    cJSON_Delete(document);
    return text;
}
