/* A run's limits, and what was reviewed. */
#ifndef DFG_RESOURCES_LIMITS_H
#define DFG_RESOURCES_LIMITS_H

#include "core/cluster.h"
#include "options/settings.h"
#include "resources/schema.h"
#include "util/text.h"

/* Numbers that are not set are DFG_UNKNOWN. Durations are in milliseconds. */
struct dfg_limits {
    char members[DFG_NAMES_SIZE]; /* Joined by commas. Empty means every member. */
    int64_t keep_revisions, max_pause, deadline;
};

#define DFG_NO_LIMITS                                                                              \
    {                                                                                              \
        .keep_revisions = DFG_UNKNOWN, .max_pause = DFG_UNKNOWN, .deadline = DFG_UNKNOWN           \
    }

/* Where an option and a field both set a limit, the stricter one counts. A default is no limit.
 * The settings then borrow limits->members, unless they name members already. */
void dfg_limits_apply(struct dfg_sweep_settings *sweep, const struct dfg_limits *limits,
                      bool deadline_given);

/* Refuses a --member that the limits do not list. */
enum defrag_code dfg_limits_check_members(const struct dfg_limits *limits,
                                          const struct dfg_sweep_settings *sweep,
                                          struct defrag_error *err);

/* Writes the limits in force into a run's spec. Leave out a deadline that is the default. */
void dfg_limits_put(cJSON *run, const struct dfg_sweep_settings *sweep, bool with_deadline);

/* A CRD drops the fields that it does not know, but keeps annotations. So this lists the limits
 * of a run's spec in an annotation, and dfg_limits_check_kept() refuses an object that lost one. */
void dfg_limits_annotate(cJSON *run);
enum defrag_code dfg_limits_check_kept(const struct dfg_schema_reader *reader, const cJSON *object);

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
