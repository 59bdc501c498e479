/* The JSON of `status`, made from the same columns that library users read. */
#include "report/status_json.h"

#include "core/forecast.h"
#include "util/json_path.h"

struct field {
    const char *name, *column;
};

static bool add_fields(cJSON *object, const struct field *field, const struct defrag_report *report,
                       enum defrag_table table, size_t row)
{
    for (; object && field->name; field++) {
        const char *text = defrag_report_text(report, table, row, field->column);
        int64_t number = 0;

        if (text && !cJSON_AddStringToObject(object, field->name, text))
            return false;
        if (defrag_report_number(&number, report, table, row, field->column) &&
            !cJSON_AddItemToObjectCS(object, field->name, dfg_integer(number)))
            return false;
    }
    return object != NULL;
}

static bool add_rows(cJSON *object, const char *name, const struct field *fields,
                     const struct defrag_report *report, enum defrag_table table)
{
    cJSON *list = cJSON_AddArrayToObject(object, name);

    for (size_t row = 0; list && row < defrag_report_rows(report, table); row++) {
        cJSON *item = fields
                          ? cJSON_CreateObject()
                          : cJSON_CreateString(defrag_report_text(report, table, row, "message"));

        if (!cJSON_AddItemToArray(list, item) ||
            (fields && !add_fields(item, fields, report, table, row)))
            return false;
    }
    return list != NULL;
}

static bool add_rows_if_any(cJSON *object, const char *name, const struct field *fields,
                            const struct defrag_report *report, enum defrag_table table)
{
    return defrag_report_rows(report, table) == 0 || add_rows(object, name, fields, report, table);
}

static bool add_last_sweep(cJSON *json, const struct defrag_report *report)
{
    const struct dfg_last_sweep *sweep = &report->cluster.last_sweep;

    if (sweep->present) {
        dfg_put_time(json, "lastSweep.finishedAt", sweep->finished_at);
        dfg_put_string(json, "lastSweep.host", sweep->host);
    }
    dfg_put_time(json, "quotaExpectedAt", dfg_forecast_quota(&report->cluster, report->started_at));
    return cJSON_IsObject(json);
}

bool dfg_put_runner(cJSON *json, const struct defrag_report *report)
{
    dfg_put_string(json, "runner.host", report->host);
    dfg_put_string(json, "runner.version", DFG_VERSION);
    return cJSON_IsObject(json);
}

cJSON *dfg_status_json(const struct defrag_report *report)
{
    static const struct field summary[] = {
        { "reason", "reason" },
        { "message", "message" },
        { "hint", "hint" },
        { "clusterID", "cluster" },
        { "leader", "leader" },
        { "revision", "revision" },
        { "keptRevisions", "kept_revisions" },
        { "liveKeys", "live_keys" },
        { "liveBytes", "live_bytes" },
        { "historyBytes", "history_bytes" },
        { "sizeAfterDefragment", "size_after_defragment" },
        { "sizeAfterCompaction", "size_after_compaction" },
        { "filledBy", "filled_by" },
        { "offline", "offline" },
        { "under", "under" },
        { "underKeys", "under_keys" },
        { "underBytes", "under_bytes" },
        { "underHistoryBytes", "under_history_bytes" },
        { "lockHolder", "lock_holder" },
        { "inflight", "inflight" },
        { NULL, NULL },
    };
    static const struct field member[] = {
        { "name", "name" },       { "id", "id" },           { "role", "role" },
        { "url", "url" },         { "version", "version" }, { "health", "health" },
        { "problem", "problem" }, { "dbSize", "size" },     { "dbSizeInUse", "in_use" },
        { "quota", "quota" },     { NULL, NULL },
    };
    static const struct field alarm[] = { { "type", "type" },
                                          { "member", "member" },
                                          { NULL, NULL } };
    static const struct field prefix[] = {
        { "prefix", "prefix" }, { "keys", "keys" },
        { "bytes", "bytes" },   { "historyBytes", "history_bytes" },
        { "writer", "writer" }, { NULL, NULL },
    };
    static const struct field part[] = {
        { "part", "part" },           { "size", "size" },
        { "prefix", "prefix" },       { "resource", "resource" },
        { "namespace", "namespace" }, { "writer", "writer" },
        { "bytes", "bytes" },         { NULL, NULL },
    };
    static const struct field rewritten[] = {
        { "key", "key" }, { "version", "version" }, { "bytes", "bytes" }, { NULL, NULL }
    };
    int64_t hold_until = report->cluster.lock.hold_until;
    cJSON *json = cJSON_CreateObject();

    if (add_fields(json, summary, report, DEFRAG_SUMMARY, 0) &&
        (!hold_until ||
         cJSON_AddStringToObject(json, "holdUntil", dfg_date_words(hold_until).text)) &&
        dfg_put_runner(json, report) && add_last_sweep(json, report) &&
        add_rows(json, "members", member, report, DEFRAG_MEMBERS) &&
        add_rows(json, "alarms", alarm, report, DEFRAG_ALARMS) &&
        add_rows(json, "warnings", NULL, report, DEFRAG_WARNINGS) &&
        add_rows_if_any(json, "contents", part, report, DEFRAG_CONTENTS) &&
        add_rows_if_any(json, "prefixes", prefix, report, DEFRAG_PREFIXES) &&
        add_rows_if_any(json, "rewrittenKeys", rewritten, report, DEFRAG_REWRITTEN_KEYS))
        return json;
    cJSON_Delete(json);
    return NULL;
}
