/* The public calls that reach no cluster: rendering a report, and applying a rule to given sizes.
 */
#include "core/rule.h"
#include "options/options.h"
#include "report/fields.h"
#include "resources/schema.h"
#include "resources/spec.h"
#include "resources/status.h"
#include "sweep/sweep.h"
#include "util/yaml.h"

#include <string.h>

/* defrag_report_render(): a report as JSON or YAML. */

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

/* defrag_rule_evaluate(): applies the rule of a set of options to sizes that the caller gives. */

static enum defrag_code check_input(const struct defrag_options *options, int64_t size,
                                    int64_t in_use, int64_t quota, struct defrag_error *err)
{
    if (options->command.filename)
        return dfg_fail(err, DEFRAG_EINVAL,
                        "the rule is in the manifest %s, and this call reads no file",
                        options->command.filename);
    if (in_use < 0 || in_use > size)
        return dfg_fail(err, DEFRAG_EINVAL, "the size in use must be from 0 to the size");
    if (quota <= 0 && quota != DEFRAG_UNKNOWN)
        return dfg_fail(err, DEFRAG_EINVAL,
                        "the quota must be above 0, DEFRAG_NO_QUOTA or DEFRAG_UNKNOWN");
    return dfg_rule_check(&options->sweep.rule, DFG_AS_FLAGS, err);
}

static enum defrag_due due_for(enum dfg_reason reason)
{
    switch (reason) {
    case DFG_DUE_ALL:
        return DEFRAG_DUE_ALL;
    case DFG_DUE_FREE_SPACE:
        return DEFRAG_DUE_FREE_SPACE;
    case DFG_DUE_QUOTA_USAGE:
        return DEFRAG_DUE_QUOTA_USAGE;
    case DFG_DUE_EXPRESSION:
        return DEFRAG_DUE_EXPRESSION;
    default:
        return DEFRAG_NOT_DUE;
    }
}

enum defrag_code defrag_rule_evaluate(enum defrag_due *due, const struct defrag_options *options,
                                      int64_t size, int64_t in_use, int64_t quota,
                                      struct defrag_error *err)
{
    *due = DEFRAG_NOT_DUE;
    if (check_input(options, size, in_use, quota, err) != DEFRAG_OK)
        return err->code;

    enum dfg_reason reason = dfg_rule_judge(&options->sweep.rule, size, in_use,
                                            quota == DEFRAG_UNKNOWN ? options->sweep.quota : quota);
    if (reason == DFG_QUOTA_UNKNOWN)
        return dfg_fail(err, DEFRAG_EDEFERRED, "the rule needs the quota, which is unknown");
    if (reason == DFG_RULE_FAILED)
        return dfg_fail(err, DEFRAG_EFAILED, "--defrag-rule divides by zero with these sizes");
    *due = due_for(reason);
    return DEFRAG_OK;
}
