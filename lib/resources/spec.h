/* What an EtcdDefrag or an EtcdDefragPolicy asks for, checked as our CRDs check it.
 *
 * A new field gets a member in struct dfg_spec, a row in the tables of spec.c, and an entry in the
 * CRDs. A run's field is also applied and written in spec.c, or in limits.c if it narrows a run. */
#ifndef DFG_RESOURCES_SPEC_H
#define DFG_RESOURCES_SPEC_H

#include "core/schedule.h"
#include "report/report.h"
#include "resources/limits.h"

#define DFG_DEFAULT_POLICY_HISTORY 3

/* Borrows its strings from the object. Numbers that were not given are DFG_UNKNOWN. */
struct dfg_spec {
    const char *cluster;
    struct dfg_rule rule;
    int64_t ttl_seconds, min_available;
    bool compaction;
    struct dfg_limits limits;
    struct dfg_review review;
    int64_t compact_at_most; /* The revision that a saved plan showed, or 0. */
    const char *flags;       /* From a saved plan's annotation, or "". */

    bool is_policy;
    struct dfg_policy policy;
    int64_t history_limit;
    bool bad_schedule; /* Reading failed because of the schedule. */
};

/* For an object from a file, errors start with "file:line: ", and unknown or repeated fields are
 * refused. file is NULL for an object from the API server. */
enum defrag_code dfg_spec_read(struct dfg_spec *out, const cJSON *object, bool is_policy,
                               const char *file, struct defrag_error *err);

/* Sets up a sweep as the spec asks. The settings then borrow from the spec and from its object.
 * deadline_given is false if sweep->deadline is only the default, which the spec may raise. */
void dfg_spec_apply(struct dfg_sweep_settings *sweep, const struct dfg_spec *spec,
                    bool deadline_given);
/* Writes into a run's spec what the report was asked to do, except for the limits. */
void dfg_resource_put_spec(cJSON *object, const struct defrag_report *report);

/* Copies the annotations that stand in for fields of the spec. */
void dfg_spec_copy_annotations(cJSON *to, const cJSON *from);
/* Copies the run's own fields from a policy into a run. */
void dfg_spec_copy_to_run(cJSON *run, const cJSON *policy);

#endif
