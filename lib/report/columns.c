/* The report as the public header shows it: tables whose cells are read by column name. */
#include "report/report.h"

#include "core/forecast.h"

#include <string.h>

#define FILE_PARTS 4

struct cell {
    const char *column;
    const char *text; /* Empty counts as none. */
    bool measured;
    int64_t number;
};

#define TEXT(column, text) ((struct cell){ column, text, false, 0 })
#define NUMBER_IF(column, known, number) ((struct cell){ column, NULL, known, (int64_t)(number) })
#define NUMBER(column, number) NUMBER_IF(column, (int64_t)(number) != DFG_UNKNOWN, number)

static struct cell pick(const struct cell *cells, size_t count, const char *column)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(cells[i].column, column) == 0)
            return cells[i];
    return (struct cell){ 0 };
}

static struct cell summary_cell(const struct defrag_report *report, const char *column)
{
    const struct dfg_cluster *cluster = &report->cluster;
    int64_t revision = *report->offline ? report->contents.revision : cluster->revision;
    const struct dfg_member *leader = dfg_cluster_find(cluster, cluster->leader);
    const struct dfg_member *inflight = dfg_cluster_find(cluster, cluster->inflight.member);
    int64_t reclaimed = 0;
    bool measured = dfg_cluster_reclaimed(&reclaimed, cluster);
    const struct dfg_contents *contents = &report->contents;
    bool read = report->has_contents;
    bool under = read && *report->under;
    const struct cell cells[] = {
        TEXT("message", report->result.message),
        TEXT("hint", report->result.hint),
        TEXT("reason", dfg_reason_name(report->reason)),
        TEXT("cluster", cluster->id_text),
        TEXT("leader", leader ? leader->name : NULL),
        TEXT("lock_holder", cluster->lock.holder),
        TEXT("inflight", inflight ? inflight->name : cluster->inflight.holder),
        TEXT("snapshot", report->snapshot),
        NUMBER_IF("hold_until", cluster->lock.hold_until, cluster->lock.hold_until),
        TEXT("runner_host", report->host),
        TEXT("runner_version", DFG_VERSION),
        TEXT("last_sweep_by", cluster->last_sweep.host),
        NUMBER_IF("last_sweep_at", cluster->last_sweep.present, cluster->last_sweep.finished_at),
        NUMBER("quota_expected_at", dfg_forecast_quota(cluster, report->started_at)),
        NUMBER("code", report->result.code),
        NUMBER("attention", report->attention),
        NUMBER("started_at", report->started_at),
        NUMBER("completed_at", report->completed_at),
        NUMBER_IF("revision", revision > 0, revision),
        NUMBER("kept_revisions", report->kept_revisions),
        TEXT("offline", report->offline),
        TEXT("filled_by", dfg_filling_name(report->filled_by)),
        NUMBER_IF("live_keys", read, contents->all.keys),
        NUMBER_IF("live_bytes", read, contents->all.bytes),
        NUMBER_IF("history_bytes", read, contents->all.history_bytes),
        NUMBER_IF("size_after_defragment", read, contents->after.defragment),
        NUMBER_IF("size_after_compaction", read, contents->after.compaction),
        TEXT("under", under ? report->under : NULL),
        NUMBER_IF("under_keys", under, contents->under.keys),
        NUMBER_IF("under_bytes", under, contents->under.bytes),
        NUMBER_IF("under_history_bytes", under, contents->under.history_bytes),
        NUMBER("deleted_events", report->deleted_events),
        NUMBER("defragmented", dfg_report_count(report, DEFRAG_DEFRAGMENTED)),
        NUMBER_IF("reclaimed", measured, reclaimed),
        NUMBER("compacted_to", report->compacted_to),
        NUMBER("disarmed", report->disarmed),
    };

    return pick(cells, DFG_COUNT(cells), column);
}

static struct cell member_cell(const struct dfg_member *member, const char *column)
{
    const struct dfg_record *record = &member->record;
    const struct dfg_forecast *forecast = &record->forecast;
    int64_t reclaimed = 0;
    bool measured = dfg_member_reclaimed(&reclaimed, member);
    bool foreseen = forecast->basis != DEFRAG_BASIS_NONE;
    const struct cell cells[] = {
        TEXT("name", member->name),
        TEXT("id", member->id_text),
        TEXT("url", member->url),
        TEXT("role", dfg_member_role(member)),
        TEXT("version", member->seen.version),
        TEXT("health", dfg_health_name(member->seen.health)),
        TEXT("problem", member->seen.problem),
        TEXT("outcome", dfg_outcome_name(record->outcome)),
        TEXT("reason", dfg_reason_name(record->reason)),
        TEXT("why", dfg_reason_phrase(record->reason)),
        TEXT("forecast_basis", dfg_basis_name(forecast->basis)),
        NUMBER("size", member->seen.db_size),
        NUMBER("in_use", member->seen.in_use),
        NUMBER("quota", member->quota == DFG_NO_QUOTA ? 0 : member->quota),
        NUMBER("size_before", record->size_before),
        NUMBER("in_use_before", record->in_use_before),
        NUMBER("size_after", record->size_after),
        NUMBER_IF("reclaimed", measured, reclaimed),
        NUMBER("pause_ms", record->pause_ms),
        NUMBER("finished_at", record->finished_at),
        NUMBER_IF("forecast_ms", foreseen, forecast->pause_ms),
        NUMBER_IF("forecast_low_ms", foreseen, forecast->low_ms),
        NUMBER_IF("forecast_high_ms", foreseen, forecast->high_ms),
        NUMBER_IF("disk_needed", foreseen, forecast->disk_needed),
    };

    return pick(cells, DFG_COUNT(cells), column);
}

static struct cell alarm_cell(const struct dfg_alarm *alarm, const char *column)
{
    const struct cell cells[] = {
        TEXT("type", alarm->corrupt ? "CORRUPT" : "NOSPACE"),
        TEXT("member", alarm->name),
    };

    return pick(cells, DFG_COUNT(cells), column);
}

static struct cell prefix_cell(const struct dfg_prefix_row *prefix, const char *column)
{
    const struct cell cells[] = {
        TEXT("prefix", prefix->prefix), NUMBER("keys", prefix->keys),
        NUMBER("bytes", prefix->bytes), NUMBER("history_bytes", prefix->history_bytes),
        TEXT("writer", prefix->writer),
    };

    return pick(cells, DFG_COUNT(cells), column);
}

static struct cell rewritten_cell(const struct dfg_rewritten_row *key, const char *column)
{
    const struct cell cells[] = {
        TEXT("key", key->key),
        NUMBER("version", key->version),
        NUMBER("bytes", key->bytes),
    };

    return pick(cells, DFG_COUNT(cells), column);
}

/* A part of the file is what the step that removes it would give back. */
static struct cell part_cell(const struct dfg_contents *contents, size_t row, const char *column)
{
    static const struct dfg_culprit nobody;
    const struct {
        enum dfg_filling filling;
        int64_t size;
        const struct dfg_culprit *culprit;
    } parts[FILE_PARTS] = {
        { DFG_LIVE_DATA, contents->after.all_events, &contents->live_culprit },
        { DFG_EVENTS, contents->after.compaction - contents->after.all_events,
          &contents->events_culprit },
        { DFG_HISTORY, contents->after.defragment - contents->after.compaction,
          &contents->history_culprit },
        { DFG_FREE_PAGES, contents->size - contents->after.defragment, &nobody },
    };
    const struct dfg_culprit *culprit = parts[row].culprit;

    /* The culprit among all live keys may be the Events, which have a row of their own. */
    if (parts[row].filling == DFG_LIVE_DATA && culprit->kubernetes &&
        strcmp(culprit->resource, "events") == 0)
        culprit = &nobody;

    const struct cell cells[] = {
        TEXT("part", dfg_filling_name(parts[row].filling)),
        NUMBER("size", parts[row].size > 0 ? parts[row].size : 0),
        TEXT("prefix", culprit->prefix),
        TEXT("resource", culprit->resource),
        TEXT("namespace", culprit->namespace_name),
        TEXT("writer", culprit->writer),
        NUMBER_IF("bytes", culprit->bytes > 0, culprit->bytes),
    };

    return pick(cells, DFG_COUNT(cells), column);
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
        return report->lists_prefixes ? report->contents.prefix_count : 0;
    case DEFRAG_REWRITTEN_KEYS:
        return report->lists_prefixes ? report->contents.rewritten_count : 0;
    case DEFRAG_CONTENTS:
        return report->has_contents ? FILE_PARTS : 0;
    }
    return 0;
}

static struct cell find_cell(const struct defrag_report *report, enum defrag_table table,
                             size_t row, const char *column)
{
    if (row >= defrag_report_rows(report, table))
        return (struct cell){ 0 };
    switch (table) {
    case DEFRAG_MEMBERS:
        return member_cell(dfg_report_member(report, row), column);
    case DEFRAG_ALARMS:
        return alarm_cell(&report->cluster.alarms[row], column);
    case DEFRAG_WARNINGS:
        return pick(&TEXT("message", report->warnings[row]), 1, column);
    case DEFRAG_PREFIXES:
        return prefix_cell(&report->contents.prefixes[row], column);
    case DEFRAG_REWRITTEN_KEYS:
        return rewritten_cell(&report->contents.rewritten[row], column);
    case DEFRAG_CONTENTS:
        return part_cell(&report->contents, row, column);
    default:
        return summary_cell(report, column);
    }
}

const char *defrag_report_text(const struct defrag_report *report, enum defrag_table table,
                               size_t row, const char *column)
{
    const char *text = find_cell(report, table, row, column).text;

    return text && *text ? text : NULL;
}

bool defrag_report_number(int64_t *out, const struct defrag_report *report, enum defrag_table table,
                          size_t row, const char *column)
{
    struct cell cell = find_cell(report, table, row, column);

    if (cell.measured)
        *out = cell.number;
    return cell.measured;
}
