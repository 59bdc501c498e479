/* Writes a report as the status of an EtcdDefrag. */
#include "kube/resources/report_status.h"

#include "kube/client/names.h"
#include "kube/resources/condition.h"
#include "report/status_json.h"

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
    if (report->cluster.id_text[0])
        dfg_put_string(status, "clusterID", report->cluster.id_text);
    dfg_put_runner(status, report);
    if (report->command != DEFRAG_PLAN) {
        dfg_put_time(status, "startedAt", report->started_at);
        dfg_put_time(status, "completedAt", report->completed_at);
    }
    dfg_put_integer(status, "defragmented", (int64_t)dfg_report_count(report, DEFRAG_DEFRAGMENTED));
    dfg_put_integer(status, "compactedToRevision", report->compacted_to);
    if (*report->snapshot)
        dfg_put_string(status, "snapshot", report->snapshot);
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
