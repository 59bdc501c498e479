/* Starts, ends and frees a report, and collects its warnings. */
#include "report/report.h"

#include "core/assess.h"
#include "core/cluster.h"
#include "util/caller.h"
#include "util/system.h"

#include <stdlib.h>
#include <string.h>

/* Fills in the public view of a member. */

static int64_t if_forecast(const struct dfg_forecast *forecast, int64_t value)
{
    return forecast->basis == DEFRAG_BASIS_NONE ? DEFRAG_UNKNOWN : value;
}

struct defrag_member dfg_member_view(const struct dfg_member *member)
{
    const struct dfg_record *record = &member->record;
    const struct dfg_forecast *forecast = &record->forecast;

    return (struct defrag_member){
        .id = member->id,
        .name = member->name,
        .url = member->url,
        .version = member->seen.version,
        .problem = member->seen.problem,
        .role = member->learner      ? DEFRAG_ROLE_LEARNER
                : record->was_leader ? DEFRAG_ROLE_LEADER
                                     : DEFRAG_ROLE_FOLLOWER,
        .health = member->seen.health,
        .outcome = record->outcome,
        .due = dfg_member_is_due(member),
        .size = member->seen.db_size,
        .in_use = member->seen.in_use,
        .quota = member->quota,
        .size_before = record->size_before,
        .in_use_before = record->in_use_before,
        .size_after = record->size_after,
        .pause_ms = record->pause_ms,
        .forecast_basis = forecast->basis,
        .forecast_ms = if_forecast(forecast, forecast->pause_ms),
        .forecast_low_ms = if_forecast(forecast, forecast->low_ms),
        .forecast_high_ms = if_forecast(forecast, forecast->high_ms),
        .disk_needed = if_forecast(forecast, forecast->disk_needed),
    };
}

const char *defrag_version(void)
{
    return DFG_VERSION;
}

struct defrag_report *dfg_report_new(enum defrag_command command,
                                     const struct defrag_options *options, int64_t now)
{
    struct defrag_report *report = calloc(1, sizeof(*report));

    if (!report)
        return NULL;
    dfg_format(report->host, sizeof(report->host), "%s", dfg_this_host().name);
    report->command = command;
    report->wording = dfg_wording_of(options);
    report->rule = options->sweep.rule;
    report->min_available = options->sweep.min_available;
    report->compaction = options->sweep.compaction;
    report->started_at = now;
    report->completed_at = report->compacted_to = DFG_UNKNOWN;
    report->kept_revisions = DFG_UNKNOWN;
    report->lists_prefixes = options->command.prefixes;
    if (options->command.prefixes && options->command.under)
        dfg_format(report->under, sizeof(report->under), "%s", options->command.under);
    if (options->sweep.rule.expression &&
        !(report->rule.expression = strdup(options->sweep.rule.expression))) {
        free(report);
        return NULL;
    }
    return report;
}

void defrag_report_free(struct defrag_report *report)
{
    if (!report)
        return;
    free((char *)report->rule.expression);
    free(report->resource);
    free(report);
}

enum defrag_code dfg_report_end(struct defrag_report *report, enum dfg_reason reason,
                                const struct defrag_error *err, int64_t now)
{
    if (err != &report->result)
        report->result = *err;
    if (report->completed_at == DFG_UNKNOWN) {
        dfg_reword(report->result.message, sizeof(report->result.message), &report->wording);
        dfg_reword(report->result.hint, sizeof(report->result.hint), &report->wording);
    }
    report->reason = reason;
    /* The wall clock can step back, and time() can lag behind a finer reading of it. */
    report->completed_at = now > report->started_at ? now : report->started_at;
    for (size_t i = 0; i < report->cluster.count; i++)
        report->views[i] = dfg_member_view(dfg_report_member(report, i));
    return err->code;
}

void dfg_report_warn(struct defrag_report *report, const struct dfg_caller *caller,
                     const char *format, ...)
{
    va_list args;

    if (report->warning_count == DFG_MAX_WARNINGS)
        return;

    char *text = report->warnings[report->warning_count];
    va_start(args, format);
    dfg_vformat(text, sizeof(report->warnings[0]), format, args);
    va_end(args);
    dfg_reword(text, sizeof(report->warnings[0]), &report->wording);
    for (size_t i = 0; i < report->warning_count; i++)
        if (strcmp(report->warnings[i], text) == 0)
            return;
    report->warning_count++;
    dfg_emit(caller, DEFRAG_EVENT_WARNING, NULL, "%s", text);
}

const struct dfg_member *dfg_report_member(const struct defrag_report *report, size_t position)
{
    const struct dfg_member *order[DFG_MAX_MEMBERS];

    dfg_cluster_order(order, &report->cluster);
    return order[position];
}

size_t dfg_report_count(const struct defrag_report *report, enum defrag_outcome outcome)
{
    size_t count = 0;

    DFG_EACH_MEMBER (member, &report->cluster)
        count += member->record.outcome == outcome;
    return count;
}

const struct defrag_member *defrag_report_member(const struct defrag_report *report, size_t index)
{
    return index < report->cluster.count ? &report->views[index] : NULL;
}
