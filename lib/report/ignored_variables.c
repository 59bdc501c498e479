/* Warns of variables that are set but have no effect, and says why. */
#include "report/ignored_variables.h"

#include "options/environment.h"

void dfg_warn_of_ignored_variables(struct defrag_report *report,
                                   const struct defrag_options *options)
{
    const struct dfg_ignored_variable *variable = NULL;

    for (size_t i = 0; (variable = dfg_ignored_variable_at(options, i)); i++) {
        if (variable->replacement)
            dfg_report_warn(
                report, &options->caller,
                "%s is ignored, as it belongs to etcdctl's v2 API; set %s or --%s instead",
                variable->name, variable->replacement, variable->option);
        else
            dfg_report_warn(report, &options->caller,
                            "%s has no effect beside --endpoints or --cluster-name",
                            variable->name);
    }
}
