/* The manifest that -f names. */
#ifndef DFG_MANIFEST_H
#define DFG_MANIFEST_H

#include "kube/resources/spec.h"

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

#endif
