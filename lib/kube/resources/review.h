/* What a saved plan showed to whoever reviewed it, in any release's format. */
#ifndef DFG_REVIEW_H
#define DFG_REVIEW_H

#include "core/cluster.h"
#include "kube/resources/schema.h"
#include "options/settings.h"

/* "cluster=ID members=ID,ID rescue=false", or "failed". Stored objects have it, so it stays. */
#define DFG_REVIEW_ANNOTATION "etcd-defrag/reviewed"
#define DFG_REVIEW_MEMBERS_SIZE (DFG_MAX_MEMBERS * sizeof("0123456789abcdef,"))

struct dfg_review {
    bool is_plan; /* If not, the rest is zero. */
    uint64_t cluster_id, member_id;
    char members[DFG_REVIEW_MEMBERS_SIZE]; /* IDs, joined by commas. May be empty. */
    bool rescue;
    int64_t revision;       /* The one that its message names, or 0. */
    bool lists_all_flags;   /* In its annotation of flags. */
    char implied_flags[64]; /* If not, those that its message shows, as in " --snapshot". */
};

/* Refuses a plan that failed, and an annotation that it does not understand. */
enum defrag_code dfg_review_read(struct dfg_review *out, const struct dfg_schema_reader *reader,
                                 const cJSON *object);
/* A review that has neither ID is that of a plan that failed. */
void dfg_review_put(cJSON *run, const struct dfg_reviewed *reviewed);

#endif
