/* Warns of etcdctl's v2 variables, and names the one to use instead. */
#include "report/ignored_variables.h"

#include "options/environment.h"

void dfg_warn_of_ignored_variables(struct defrag_report *report,
                                   const struct defrag_options *options)
{
    const struct dfg_ignored_variable *variable = NULL;

    for (size_t i = 0; (variable = dfg_ignored_variable_at(options, i)); i++)
        dfg_report_warn(report, &options->caller,
                        "%s is ignored, as it belongs to etcdctl's v2 API; set %s or --%s instead",
                        variable->name, variable->replacement, variable->option);
}
