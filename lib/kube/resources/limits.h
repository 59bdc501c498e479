/* The fields that narrow a run: members, keepRevisions, maxPause and deadline. */
#ifndef DFG_LIMITS_H
#define DFG_LIMITS_H

#include "kube/resources/schema.h"
#include "options/options.h"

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
 * The options then borrow limits->members, unless they name members already. */
void dfg_limits_apply(struct defrag_options *options, const struct dfg_limits *limits);

/* Refuses a --member that the limits do not list. */
enum defrag_code dfg_limits_check_members(const struct dfg_limits *limits,
                                          const struct defrag_options *options,
                                          struct defrag_error *err);

/* Writes the limits in force into a run's spec. The default deadline is left out. */
void dfg_limits_put(cJSON *run, const struct defrag_options *options, bool spec_has_deadline);

/* A CRD drops the fields that it does not know, but keeps annotations. So this lists the limits
 * of a run's spec in an annotation, and dfg_limits_check_kept() refuses an object that lost one. */
void dfg_limits_annotate(cJSON *run);
enum defrag_code dfg_limits_check_kept(const struct dfg_schema_reader *reader, const cJSON *object);

#endif
