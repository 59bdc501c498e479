/* The manifest that -f names. */
#ifndef DFG_RESOURCES_MANIFEST_H
#define DFG_RESOURCES_MANIFEST_H

#include "report/report.h"
#include "resources/spec.h"

struct dfg_manifest {
    cJSON *documents;
    const cJSON *object; /* The run or policy that was picked. */
    struct dfg_spec spec;
};

/* Finds the one EtcdDefrag among the documents, or else the one EtcdDefragPolicy. cluster, unless
 * it is NULL, leaves out those of other clusters. Release *out whatever the result. */
enum defrag_code dfg_manifest_parse(struct dfg_manifest *out, const char *text, size_t size,
                                    const char *name, const char *cluster,
                                    struct defrag_error *err);
/* The same for a file, or for stdin if the path is "-". */
enum defrag_code dfg_manifest_read(struct dfg_manifest *out, const char *path, const char *cluster,
                                   struct defrag_error *err);
void dfg_manifest_release(struct dfg_manifest *manifest);

/* Adds to an ended report whether the policy would create a run now, and makes the policy with its
 * status the report's resource. The report has no members if the cluster was not probed. */
void dfg_preview_policy(struct defrag_report *report, const struct dfg_manifest *manifest);

#endif
