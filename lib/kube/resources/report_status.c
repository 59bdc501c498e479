/* Writes a report as the status of an EtcdDefrag. */
#include "kube/resources/report_status.h"

#include "kube/client/names.h"
#include "kube/resources/condition.h"
#include "report/columns.h"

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
