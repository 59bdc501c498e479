/* defrag_report_render(): a report as JSON or YAML. */
#include "kube/resources/report_status.h"
#include "kube/resources/resource.h"
#include "kube/resources/spec.h"
#include "report/columns.h"
#include "sweep/sweep.h"
#include "util/yaml.h"

#include <string.h>

/* report->resource holds a run's metadata and limits, or a whole policy. */
static cJSON *document_of(const struct defrag_report *report)
{
    if (report->command == DEFRAG_STATUS || report->command == DEFRAG_HOLD)
        return dfg_status_json(report);

    cJSON *object = report->resource ? dfg_json_parse(report->resource, strlen(report->resource))
                                     : dfg_resource_new(DFG_RUN_KIND);
    if (!dfg_has_string(object, "kind", DFG_POLICY_KIND)) {
        dfg_resource_put_spec(object, report);
        dfg_put(object, "status", dfg_resource_status(report));
    }
    return object;
}

char *defrag_report_render(const struct defrag_report *report, enum defrag_format format)
{
    cJSON *document = document_of(report);
    char *text = format == DEFRAG_YAML ? dfg_yaml_write(document) : dfg_json_write(document);

    cJSON_Delete(document);
    return text;
}
