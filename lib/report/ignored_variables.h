/* etcdctl's v2 variables, which we do not read though somebody may expect us to. */
#ifndef DFG_IGNORED_VARIABLES_H
#define DFG_IGNORED_VARIABLES_H

#include "report/report.h"

/* Warns of each one whose setting was not given in some other way. */
void dfg_warn_of_ignored_variables(struct defrag_report *report,
                                   const struct defrag_options *options);

#endif
