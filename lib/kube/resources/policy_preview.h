/* What `plan -f` says of a policy. */
#ifndef DFG_POLICY_PREVIEW_H
#define DFG_POLICY_PREVIEW_H

#include "kube/resources/manifest.h"
#include "report/report.h"

/* Adds to an ended report whether the policy would create a run now, and makes the policy with its
 * status the report's resource. The report has no members if the cluster was not probed. */
void dfg_preview_policy(struct defrag_report *report, const struct dfg_manifest *manifest);

#endif
