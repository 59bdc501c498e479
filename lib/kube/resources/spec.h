/* What an EtcdDefrag or an EtcdDefragPolicy asks for, checked as our CRDs check it. */
#ifndef DFG_SPEC_H
#define DFG_SPEC_H

#include "core/schedule.h"
#include "kube/resources/limits.h"
#include "options/options.h"

#define DFG_DEFAULT_POLICY_HISTORY 3

/* Borrows its strings from the object. Numbers that were not given are DFG_UNKNOWN. */
struct dfg_spec {
    const char *cluster;
    struct dfg_rule rule;
    int64_t ttl_seconds, min_available;
    bool compaction;
    struct dfg_limits limits;
    int64_t compact_at_most; /* From a saved plan's annotation, or 0. */
    const char *flags;       /* From a saved plan's annotation, or "". */

    bool is_policy;
    struct dfg_policy policy;
    int64_t history_limit;
    bool bad_schedule; /* That is why reading failed. */
};

/* For an object from a file, errors start with "file:line: ", and unknown or repeated fields are
 * refused. file is NULL for an object from the API server. */
enum defrag_code dfg_spec_read(struct dfg_spec *out, const cJSON *object, bool is_policy,
                               const char *file, struct defrag_error *err);

/* Makes the options ask for the spec's run. They borrow from the spec itself and from its object.
 */
void dfg_spec_apply(struct defrag_options *options, const struct dfg_spec *spec);

/* Copies the annotations that stand in for fields of the spec. */
void dfg_spec_copy_annotations(cJSON *to, const cJSON *from);
/* Copies the run's own fields from a policy into a run. */
void dfg_spec_copy_to_run(cJSON *run, const cJSON *policy);

/* Reads from a policy's status all but the number of active runs. */
struct dfg_policy_past dfg_spec_policy_past(const cJSON *policy, int64_t now);

/* Whether Kubernetes would admit this as the name of an object. */
bool dfg_is_object_name(const char *name);

#endif
