/* status, plan and run: a sweep, with what comes before and after it. */
#include "kube/resource.h"
#include "sweep/metrics.h"
#include "sweep/sweep.h"

#include <stdlib.h>

static enum defrag_code prepare(struct dfg_connection *connection, struct defrag_report *report,
                                const struct defrag_options *options, struct defrag_error *err)
{
    enum defrag_code rc = dfg_options_check(options, report->command, err);

    if (rc == DEFRAG_OK && (options->filename || options->record))
        rc = dfg_fail(err, DEFRAG_EINVAL, "-f and --record are not supported yet");
    if (rc == DEFRAG_OK && report->command == DEFRAG_RUN && options->metrics_file)
        rc = dfg_metrics_check_file(options->metrics_file, err);
    return rc == DEFRAG_OK ? dfg_connection_from_options(connection, options, err) : rc;
}

static enum defrag_code carry_out(struct defrag_report **out, enum defrag_command kind,
                                  const struct defrag_options *options, struct defrag_error *err)
{
    struct defrag_report *report = *out = dfg_report_new(kind, options, dfg_now());
    struct dfg_connection connection = { 0 };
    const char *name = options->cluster_name ? options->cluster_name : "etcd";

    if (!report)
        return dfg_fail_memory(err);
    cJSON *object = dfg_resource_new(DFG_RUN_KIND);
    dfg_put_string(object, "metadata.name", name);
    dfg_put_string(object, "spec.clusterRef.name", name);
    report->resource = cJSON_PrintUnformatted(object);
    cJSON_Delete(object);

    if (prepare(&connection, report, options, err) != DEFRAG_OK) {
        dfg_report_end(report, DFG_INVALID_INPUT, err, dfg_now());
    } else {
        dfg_sweep(report, options, &connection, NULL);
        if (kind == DEFRAG_RUN && options->metrics_file &&
            dfg_metrics_write_file(options->metrics_file, options->cluster_name, report, err) &&
            report->result.code == DEFRAG_OK) {
            dfg_connection_release(&connection);
            return err->code = DEFRAG_EFAILED;
        }
    }
    dfg_connection_release(&connection);
    *err = report->result;
    return err->code;
}

enum defrag_code defrag_status(struct defrag_report **report, const struct defrag_options *options,
                               struct defrag_error *err)
{
    return carry_out(report, DEFRAG_STATUS, options, err);
}

enum defrag_code defrag_plan(struct defrag_report **report, const struct defrag_options *options,
                             struct defrag_error *err)
{
    return carry_out(report, DEFRAG_PLAN, options, err);
}

enum defrag_code defrag_run(struct defrag_report **report, const struct defrag_options *options,
                            struct defrag_error *err)
{
    return carry_out(report, DEFRAG_RUN, options, err);
}
