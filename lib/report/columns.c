/* The report as the public header shows it: tables whose cells are read by column name. */
#include "report/report.h"

#include "core/forecast.h"

#include <string.h>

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
    const struct dfg_member *leader = dfg_cluster_find(cluster, cluster->leader);
    const struct dfg_member *inflight = dfg_cluster_find(cluster, cluster->inflight.member);
    int64_t reclaimed = 0;
    bool measured = dfg_cluster_reclaimed(&reclaimed, cluster);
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
        NUMBER_IF("revision", cluster->revision > 0, cluster->revision),
        NUMBER("kept_revisions", report->kept_revisions),
        NUMBER("live_keys", report->live_keys),
        NUMBER("live_bytes", report->live_bytes),
        TEXT("under", report->under.prefix),
        NUMBER_IF("under_keys", *report->under.prefix, report->under.keys),
        NUMBER_IF("under_bytes", *report->under.prefix, report->under.bytes),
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

static struct cell prefix_cell(const struct dfg_prefix *prefix, const char *column)
{
    const struct cell cells[] = {
        TEXT("prefix", prefix->prefix),
        NUMBER("keys", prefix->keys),
        NUMBER("bytes", prefix->bytes),
    };

    return pick(cells, DFG_COUNT(cells), column);
}

static struct cell rewritten_cell(const struct dfg_rewritten_key *key, const char *column)
{
    const struct cell cells[] = {
        TEXT("key", key->key),
        NUMBER("version", key->version),
        NUMBER("bytes", key->bytes),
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
        return report->prefix_count;
    case DEFRAG_REWRITTEN_KEYS:
        return report->rewritten.count;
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
        return prefix_cell(&report->prefixes[row], column);
    case DEFRAG_REWRITTEN_KEYS:
        return rewritten_cell(&report->rewritten.top[row], column);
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
