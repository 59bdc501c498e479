/* Reads a snapshot or a stopped member's folder into a report. */
#include "sweep/offline.h"

#include "report/nospace.h"
#include "util/clock.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct reading {
    const struct dfg_caller *caller;
    int64_t started_at, shown_at;
};

static bool show_progress(void *context, int64_t done, int64_t total)
{
    struct reading *reading = context;
    const struct dfg_caller *caller = reading->caller;
    int64_t now = dfg_clock_ms();

    if (caller->observer && done > 0 && now - reading->shown_at >= DFG_TICK_MS) {
        char text[128];
        struct defrag_event event = { .kind = DEFRAG_EVENT_TICK,
                                      .text = text,
                                      .elapsed_ms = now - reading->started_at };

        event.expected_ms = (int64_t)((double)event.elapsed_ms * (double)total / (double)done);
        dfg_format(text, sizeof(text), "reading the database: %s of %s", DFG_SIZE(done),
                   DFG_SIZE(total));
        reading->shown_at = now;
        caller->observer(caller->observer_context, &event);
    }
    return dfg_cancel_level_of(caller->cancel) == DFG_NOT_CANCELLED;
}

static enum defrag_code read_file(struct defrag_report *report,
                                  const struct defrag_options *options, const char *path,
                                  struct defrag_error *err)
{
    const struct dfg_question question = { .under =
                                               *report->under ? options->command.under : NULL };
    struct reading reading = { &options->caller, dfg_clock_ms(), dfg_clock_ms() };
    const struct dfg_contents *contents = &report->contents;

    if (dfg_contents_of_path(&report->contents, path, &question, show_progress, &reading, err) !=
        DEFRAG_OK)
        return err->code;

    int64_t floor = contents->compact_revision > 1 ? contents->compact_revision : 1;
    report->has_contents = true;
    report->kept_revisions = contents->revision > floor ? contents->revision - floor : 0;
    dfg_format(report->offline, sizeof(report->offline), "%s", path);
    return DEFRAG_OK;
}

static void conclude(struct defrag_report *report, const struct defrag_options *options,
                     const char *stopped)
{
    struct dfg_advice advice = { .report = report,
                                 .why = &report->result,
                                 .cluster = &report->cluster,
                                 .options = options,
                                 .caller = &options->caller };

    dfg_conclude_offline(&advice, stopped);
    dfg_report_end(report, report->reason, &report->result, dfg_now());
}

void dfg_status_offline(struct defrag_report *report, const struct defrag_options *options)
{
    struct defrag_error err = { 0 };

    for (size_t i = 0; options->connection.preset && i < dfg_distribution_count; i++)
        if (strcmp(dfg_distributions[i].name, options->connection.preset) == 0)
            report->preset = dfg_distributions[i].name;
    if (read_file(report, options, options->command.offline, &err) == DEFRAG_OK)
        conclude(report, options, NULL);
    else
        dfg_report_end(report,
                       err.code == DEFRAG_ECANCELLED ? DFG_CANCELLED
                       : err.code == DEFRAG_ENOMEM   ? DFG_OUT_OF_MEMORY
                                                     : DFG_INVALID_INPUT,
                       &err, dfg_now());
}

void dfg_status_if_stopped(struct defrag_report *report, const struct defrag_options *options,
                           const struct dfg_connection *connection)
{
    const struct dfg_distribution *distribution = connection->distribution;
    const char *root = options->connection.host_root;
    struct defrag_error err = { 0 };
    char folder[PATH_MAX];
    char file[PATH_MAX + 16];

    if (report->reason != DFG_UNREACHABLE_CLUSTER || report->cluster.count > 0 ||
        !connection->alternatives)
        return;
    if (options->sweep.data_dir)
        snprintf(folder, sizeof(folder), "%s", options->sweep.data_dir);
    else if (distribution->data_dir)
        snprintf(folder, sizeof(folder), "%s%s", root ? root : "", distribution->data_dir);
    else
        return;
    snprintf(file, sizeof(file), "%s/member/snap/db", folder);
    if (access(file, F_OK) != 0)
        return;
    report->preset = distribution->name;
    if (read_file(report, options, folder, &err) == DEFRAG_OK) {
        report->completed_at = DFG_UNKNOWN;
        conclude(report, options, "etcd is not running on this machine");
        return;
    }
    /* The preset's own hint may be that there is no etcd here. */
    if (strcmp(report->result.hint,
               distribution->if_nothing_answers ? distribution->if_nothing_answers : "") == 0)
        report->result.hint[0] = '\0';
    dfg_hint(&report->result, "This machine has a member's data: %s.", err.message);
}
