/* The fields of a report. One row gives a field's value, its column for library users, and its
 * names in the JSON of status and in a resource's status. */
#include "report/fields.h"

#include "core/forecast.h"
#include "util/json.h"

#include <string.h>

#define FILE_PARTS 4

struct field {
    const char *column;
    const char *text; /* Empty counts as none. */
    bool measured, is_date;
    int64_t number;
    const char *json, *resource; /* Paths. NULL where that document lacks the field. */
};

#define TEXT(name, value) .column = (name), .text = (value)
#define NUMBER_IF(name, known, value)                                                              \
    .column = (name), .measured = (known), .number = (int64_t)(value)
#define NUMBER(name, value) NUMBER_IF(name, (int64_t)(value) != DFG_UNKNOWN, value)
#define DATE .is_date = true

/* Takes the fields of one row: it picks a column, or else puts them all into an object. */
struct sink {
    const char *column;
    struct field picked;
    cJSON *object;
    bool as_resource;
};

static void put_field(cJSON *object, const char *path, const struct field *field)
{
    if (field->text && *field->text)
        dfg_put_string(object, path, field->text);
    else if (field->measured && field->is_date)
        dfg_put_time(object, path, field->number);
    else if (field->measured)
        dfg_put(object, path, dfg_integer(field->number));
}

static void deliver(struct sink *sink, const struct field *fields, size_t count)
{
    for (const struct field *field = fields; field < fields + count; field++) {
        const char *path = sink->as_resource ? field->resource : field->json;

        if (sink->column && strcmp(field->column, sink->column) == 0)
            sink->picked = *field;
        else if (!sink->column && path)
            put_field(sink->object, path, field);
    }
}

static void cluster_fields(struct sink *sink, const struct defrag_report *report)
{
    const struct dfg_cluster *cluster = &report->cluster;
    const struct dfg_last_sweep *last = &cluster->last_sweep;
    const struct dfg_member *leader = dfg_cluster_find(cluster, cluster->leader);
    const struct dfg_member *inflight = dfg_cluster_find(cluster, cluster->inflight.member);
    int64_t revision = *report->offline ? report->contents.revision : cluster->revision;
    int64_t hold_until = cluster->lock.hold_until;
    int64_t full_at = dfg_forecast_quota(cluster, report->started_at);
    /* clang-format off */
    const struct field fields[] = {
        { TEXT("cluster", cluster->id_text), .json = "clusterID", .resource = "clusterID" },
        { TEXT("leader", leader ? leader->name : NULL), .json = "leader" },
        { NUMBER_IF("revision", revision > 0, revision), .json = "revision" },
        { NUMBER("kept_revisions", report->kept_revisions), .json = "keptRevisions" },
        { TEXT("lock_holder", cluster->lock.holder), .json = "lockHolder" },
        { TEXT("inflight", inflight ? inflight->name : cluster->inflight.holder),
          .json = "inflight" },
        { NUMBER_IF("hold_until", hold_until, hold_until), DATE, .json = "holdUntil" },
        { NUMBER_IF("last_sweep_at", last->present, last->finished_at), DATE,
          .json = "lastSweep.finishedAt" },
        { TEXT("last_sweep_by", last->host), .json = "lastSweep.host" },
        { NUMBER("quota_expected_at", full_at), DATE, .json = "quotaExpectedAt" },
    };
    /* clang-format on */

    deliver(sink, fields, DFG_COUNT(fields));
}

static void contents_fields(struct sink *sink, const struct defrag_report *report)
{
    const struct dfg_contents *contents = &report->contents;
    bool read = report->has_contents;
    bool under = read && *report->under;
    /* clang-format off */
    const struct field fields[] = {
        { TEXT("offline", report->offline), .json = "offline" },
        { TEXT("filled_by", dfg_filling_name(report->filled_by)), .json = "filledBy" },
        { NUMBER_IF("live_keys", read, contents->all.keys), .json = "liveKeys" },
        { NUMBER_IF("live_bytes", read, contents->all.bytes), .json = "liveBytes" },
        { NUMBER_IF("history_bytes", read, contents->all.history_bytes), .json = "historyBytes" },
        { NUMBER_IF("size_after_defragment", read, contents->after.defragment),
          .json = "sizeAfterDefragment" },
        { NUMBER_IF("size_after_compaction", read, contents->after.compaction),
          .json = "sizeAfterCompaction" },
        { TEXT("under", under ? report->under : NULL), .json = "under" },
        { NUMBER_IF("under_keys", under, contents->under.keys), .json = "underKeys" },
        { NUMBER_IF("under_bytes", under, contents->under.bytes), .json = "underBytes" },
        { NUMBER_IF("under_history_bytes", under, contents->under.history_bytes),
          .json = "underHistoryBytes" },
    };
    /* clang-format on */

    deliver(sink, fields, DFG_COUNT(fields));
}

static void summary_fields(struct sink *sink, const struct defrag_report *report)
{
    int64_t reclaimed = 0;
    bool measured = dfg_cluster_reclaimed(&reclaimed, &report->cluster);
    bool timed = report->command != DEFRAG_PLAN; /* A plan's resource has not started. */
    /* clang-format off */
    const struct field fields[] = {
        { NUMBER("code", report->result.code) },
        { TEXT("reason", dfg_reason_name(report->reason)), .json = "reason" },
        { TEXT("message", report->result.message), .json = "message" },
        { TEXT("hint", report->result.hint), .json = "hint" },
        { NUMBER("attention", report->attention) },
        { TEXT("runner_host", report->host), .json = "runner.host", .resource = "runner.host" },
        { TEXT("runner_version", DFG_VERSION), .json = "runner.version",
          .resource = "runner.version" },
        { NUMBER("started_at", report->started_at), DATE, .resource = timed ? "startedAt" : NULL },
        { NUMBER("completed_at", report->completed_at), DATE,
          .resource = timed ? "completedAt" : NULL },
        { NUMBER("defragmented", dfg_report_count(report, DEFRAG_DEFRAGMENTED)),
          .resource = "defragmented" },
        { NUMBER_IF("reclaimed", measured, reclaimed) },
        { NUMBER("deleted_events", report->deleted_events),
          .resource = report->deleted_events ? "deletedEvents" : NULL },
        { NUMBER("compacted_to", report->compacted_to), .resource = "compactedToRevision" },
        { TEXT("snapshot", report->snapshot), .resource = "snapshot" },
        { NUMBER("disarmed", report->disarmed) },
    };
    /* clang-format on */

    deliver(sink, fields, DFG_COUNT(fields));
    cluster_fields(sink, report);
    contents_fields(sink, report);
}

static void member_fields(struct sink *sink, const struct dfg_member *member)
{
    const struct dfg_record *record = &member->record;
    const struct dfg_forecast *forecast = &record->forecast;
    int64_t quota = member->quota == DFG_NO_QUOTA ? 0 : member->quota;
    int64_t reclaimed = 0;
    bool measured = dfg_member_reclaimed(&reclaimed, member);
    bool foreseen = forecast->basis != DEFRAG_BASIS_NONE;
    /* clang-format off */
    const struct field fields[] = {
        { TEXT("name", member->name), .json = "name", .resource = "name" },
        { TEXT("id", member->id_text), .json = "id", .resource = "id" },
        { TEXT("role", dfg_member_role(member)), .json = "role", .resource = "role" },
        { TEXT("url", member->url), .json = "url" },
        { TEXT("version", member->seen.version), .json = "version" },
        { TEXT("health", dfg_health_name(member->seen.health)), .json = "health" },
        { TEXT("problem", member->seen.problem), .json = "problem" },
        { TEXT("outcome", dfg_outcome_name(record->outcome)), .resource = "outcome" },
        { TEXT("reason", dfg_reason_name(record->reason)), .resource = "reason" },
        { TEXT("why", dfg_reason_phrase(record->reason)) },
        { NUMBER("size", member->seen.db_size), .json = "dbSize" },
        { NUMBER("in_use", member->seen.in_use), .json = "dbSizeInUse" },
        { NUMBER("size_before", record->size_before), .resource = "dbSizeBefore" },
        { NUMBER("in_use_before", record->in_use_before), .resource = "dbSizeInUse" },
        { NUMBER("size_after", record->size_after), .resource = "dbSizeAfter" },
        { NUMBER("quota", quota), .json = "quota", .resource = "quota" },
        { NUMBER_IF("reclaimed", measured, reclaimed), .resource = "reclaimedBytes" },
        { NUMBER("pause_ms", record->pause_ms), .resource = "pauseMilliseconds" },
        { NUMBER("finished_at", record->finished_at), DATE, .resource = "finishedAt" },
        { NUMBER_IF("forecast_ms", foreseen, forecast->pause_ms),
          .resource = "forecast.pauseMilliseconds" },
        { NUMBER_IF("forecast_low_ms", foreseen, forecast->low_ms),
          .resource = "forecast.lowMilliseconds" },
        { NUMBER_IF("forecast_high_ms", foreseen, forecast->high_ms),
          .resource = "forecast.highMilliseconds" },
        { NUMBER_IF("disk_needed", foreseen, forecast->disk_needed),
          .resource = "forecast.diskNeededBytes" },
        { TEXT("forecast_basis", dfg_basis_name(forecast->basis)), .resource = "forecast.basis" },
    };
    /* clang-format on */

    deliver(sink, fields, DFG_COUNT(fields));
}

static void alarm_fields(struct sink *sink, const struct dfg_alarm *alarm)
{
    const struct field fields[] = {
        { TEXT("type", alarm->corrupt ? "CORRUPT" : "NOSPACE"), .json = "type" },
        { TEXT("member", alarm->name), .json = "member" },
    };

    deliver(sink, fields, DFG_COUNT(fields));
}

static void prefix_fields(struct sink *sink, const struct dfg_prefix_row *prefix)
{
    const struct field fields[] = {
        { TEXT("prefix", prefix->prefix), .json = "prefix" },
        { NUMBER("keys", prefix->keys), .json = "keys" },
        { NUMBER("bytes", prefix->bytes), .json = "bytes" },
        { NUMBER("history_bytes", prefix->history_bytes), .json = "historyBytes" },
        { TEXT("writer", prefix->writer), .json = "writer" },
    };

    deliver(sink, fields, DFG_COUNT(fields));
}

static void rewritten_fields(struct sink *sink, const struct dfg_rewritten_row *key)
{
    const struct field fields[] = {
        { TEXT("key", key->key), .json = "key" },
        { NUMBER("version", key->version), .json = "version" },
        { NUMBER("bytes", key->bytes), .json = "bytes" },
    };

    deliver(sink, fields, DFG_COUNT(fields));
}

/* A part of the file is what the step that removes it would give back. */
static void part_fields(struct sink *sink, const struct dfg_contents *contents, size_t row)
{
    static const struct dfg_culprit nobody;
    const struct dfg_sizes_after *after = &contents->after;
    const struct {
        enum dfg_filling filling;
        int64_t size;
        const struct dfg_culprit *culprit;
    } parts[FILE_PARTS] = {
        { DFG_LIVE_DATA, after->all_events, &contents->lasting_culprit },
        { DFG_EVENTS, after->compaction - after->all_events, &contents->events_culprit },
        { DFG_HISTORY, after->defragment - after->compaction, &contents->history_culprit },
        { DFG_FREE_PAGES, contents->size - after->defragment, &nobody },
    };
    const struct dfg_culprit *culprit = parts[row].culprit;
    const struct field fields[] = {
        { TEXT("part", dfg_filling_name(parts[row].filling)), .json = "part" },
        { NUMBER("size", parts[row].size > 0 ? parts[row].size : 0), .json = "size" },
        { TEXT("prefix", culprit->prefix), .json = "prefix" },
        { TEXT("resource", culprit->resource), .json = "resource" },
        { TEXT("namespace", culprit->namespace_name), .json = "namespace" },
        { TEXT("writer", culprit->writer), .json = "writer" },
        { NUMBER_IF("bytes", culprit->bytes > 0, culprit->bytes), .json = "bytes" },
    };

    deliver(sink, fields, DFG_COUNT(fields));
}

size_t defrag_report_rows(const struct defrag_report *report, enum defrag_table table)
{
    switch (table) {
    case DEFRAG_SUMMARY:
        return 1;
    case DEFRAG_MEMBERS:
        return report->cluster.count;
    case DEFRAG_ALARMS:
        return report->cluster.alarm_count;
    case DEFRAG_WARNINGS:
        return report->warning_count;
    case DEFRAG_PREFIXES:
        return report->lists_prefixes && report->has_contents ? report->contents.prefix_count : 0;
    case DEFRAG_REWRITTEN_KEYS:
        return report->lists_prefixes && report->has_contents ? report->contents.rewritten_count
                                                              : 0;
    case DEFRAG_CONTENTS:
        return report->has_contents ? FILE_PARTS : 0;
    }
    return 0;
}

static void row_fields(struct sink *sink, const struct defrag_report *report,
                       enum defrag_table table, size_t row)
{
    switch (table) {
    case DEFRAG_SUMMARY:
        summary_fields(sink, report);
        break;
    case DEFRAG_MEMBERS:
        member_fields(sink, dfg_report_member(report, row));
        break;
    case DEFRAG_ALARMS:
        alarm_fields(sink, &report->cluster.alarms[row]);
        break;
    case DEFRAG_WARNINGS:
        deliver(sink, &(struct field){ TEXT("message", report->warnings[row]) }, 1);
        break;
    case DEFRAG_PREFIXES:
        prefix_fields(sink, &report->contents.prefixes[row]);
        break;
    case DEFRAG_REWRITTEN_KEYS:
        rewritten_fields(sink, &report->contents.rewritten[row]);
        break;
    case DEFRAG_CONTENTS:
        part_fields(sink, &report->contents, row);
        break;
    }
}

static struct field find_field(const struct defrag_report *report, enum defrag_table table,
                               size_t row, const char *column)
{
    struct sink sink = { .column = column };

    if (row < defrag_report_rows(report, table))
        row_fields(&sink, report, table, row);
    return sink.picked;
}

const char *defrag_report_text(const struct defrag_report *report, enum defrag_table table,
                               size_t row, const char *column)
{
    const char *text = find_field(report, table, row, column).text;

    return text && *text ? text : NULL;
}

bool defrag_report_number(int64_t *out, const struct defrag_report *report, enum defrag_table table,
                          size_t row, const char *column)
{
    struct field field = find_field(report, table, row, column);

    if (field.measured)
        *out = field.number;
    return field.measured;
}

void dfg_put_fields(cJSON *object, const struct defrag_report *report, enum defrag_table table,
                    size_t row, enum dfg_document document)
{
    row_fields(&(struct sink){ .object = object, .as_resource = document == DFG_RESOURCE_STATUS },
               report, table, row);
}

void dfg_push_rows(cJSON *object, const char *path, const struct defrag_report *report,
                   enum defrag_table table, enum dfg_document document)
{
    for (size_t row = 0; row < defrag_report_rows(report, table); row++) {
        bool plain = table == DEFRAG_WARNINGS;
        cJSON *item = plain ? cJSON_CreateString(report->warnings[row]) : cJSON_CreateObject();

        if (!plain)
            dfg_put_fields(item, report, table, row, document);
        dfg_push(object, path, item);
    }
}

cJSON *dfg_status_json(const struct defrag_report *report)
{
    static const struct {
        const char *name;
        enum defrag_table table;
        bool even_if_empty;
    } lists[] = {
        { "members", DEFRAG_MEMBERS, true },    { "alarms", DEFRAG_ALARMS, true },
        { "warnings", DEFRAG_WARNINGS, true },  { "contents", DEFRAG_CONTENTS, false },
        { "prefixes", DEFRAG_PREFIXES, false }, { "rewrittenKeys", DEFRAG_REWRITTEN_KEYS, false },
    };
    cJSON *json = cJSON_CreateObject();

    dfg_put_fields(json, report, DEFRAG_SUMMARY, 0, DFG_STATUS_JSON);
    for (size_t i = 0; i < DFG_COUNT(lists); i++) {
        if (lists[i].even_if_empty)
            dfg_put(json, lists[i].name, cJSON_CreateArray());
        dfg_push_rows(json, lists[i].name, report, lists[i].table, DFG_STATUS_JSON);
    }
    if (cJSON_IsObject(json))
        return json;
    cJSON_Delete(json);
    return NULL;
}
