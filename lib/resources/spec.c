/* The fields of an EtcdDefrag and an EtcdDefragPolicy: reading, applying and writing them. */
#include "resources/spec.h"

#include "kube/names.h"
#include "resources/schema.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The spec, and the fields that are kept as text until they have been checked. */
struct draft {
    struct dfg_spec spec;
    const char *schedule, *time_zone, *concurrency, *unused;
};

/* clang-format off */
#define VALUE(name, type, member) { name, DFG_FIELD_##type, offsetof(struct draft, member), NULL, false }
#define LIMIT(name, type, member) \
    { name, DFG_FIELD_##type, offsetof(struct draft, spec.limits.member), NULL, true }
#define OBJECT(name, fields) { name, DFG_FIELD_OBJECT, 0, fields, false }
#define IGNORED(name) { name, DFG_FIELD_IGNORED, 0, NULL, false }
#define END(more) { NULL, DFG_FIELD_IGNORED, 0, more, false }

static const struct dfg_field reference_fields[] = { VALUE("name", TEXT, spec.cluster), END(NULL) };
static const struct dfg_field rule_fields[] = {
    VALUE("all", BOOLEAN, spec.rule.all),
    VALUE("freeSpaceAbove", QUANTITY, spec.rule.free_space_above),
    VALUE("quotaUsageAbove", PERCENT, spec.rule.quota_usage_above),
    VALUE("minReclaim", QUANTITY, spec.rule.min_reclaim),
    END(NULL),
};
static const struct dfg_field run_fields[] = {
    OBJECT("clusterRef", reference_fields),
    OBJECT("rule", rule_fields),
    VALUE("ttlSecondsAfterFinished", COUNT, spec.ttl_seconds),
    VALUE("minAvailable", COUNT, spec.min_available),
    VALUE("compaction", BOOLEAN, spec.compaction),
    LIMIT("members", NAMES, members),
    LIMIT("keepRevisions", BIG_COUNT, keep_revisions),
    LIMIT("maxPause", TIMEOUT, max_pause),
    LIMIT("deadline", TIMEOUT, deadline),
    END(NULL),
};
static const struct dfg_field when_fields[] = {
    VALUE("freeSpaceAbove", QUANTITY, spec.policy.free_space_above),
    VALUE("quotaUsageAbove", PERCENT, spec.policy.quota_usage_above),
    END(NULL),
};
static const struct dfg_field template_fields[] = { OBJECT("spec", run_fields), END(NULL) };
static const struct dfg_field policy_fields[] = {
    VALUE("schedule", TEXT, schedule),
    VALUE("timeZone", TEXT, time_zone),
    OBJECT("when", when_fields),
    VALUE("minInterval", DURATION, spec.policy.min_interval),
    VALUE("suspend", BOOLEAN, spec.policy.suspend),
    VALUE("concurrencyPolicy", TEXT, concurrency),
    VALUE("startingDeadlineSeconds", COUNT, spec.policy.starting_deadline),
    VALUE("historyLimit", COUNT, spec.history_limit),
    OBJECT("template", template_fields),
    END(run_fields),
};
static const struct dfg_field metadata_fields[] = {
    VALUE("name", TEXT, unused), VALUE("generateName", TEXT, unused),
    VALUE("namespace", TEXT, unused), OBJECT("labels", NULL), OBJECT("annotations", NULL),
    IGNORED("uid"), IGNORED("resourceVersion"), IGNORED("generation"), IGNORED("selfLink"),
    IGNORED("creationTimestamp"), IGNORED("deletionTimestamp"), IGNORED("finalizers"),
    IGNORED("deletionGracePeriodSeconds"), IGNORED("ownerReferences"), IGNORED("managedFields"),
    END(NULL),
};
static const struct dfg_field common_fields[] = {
    IGNORED("apiVersion"), IGNORED("kind"), OBJECT("metadata", metadata_fields), IGNORED("status"),
    END(NULL),
};
static const struct dfg_field run_object[] = { OBJECT("spec", run_fields), END(common_fields) };
static const struct dfg_field policy_object[] = {
    OBJECT("spec", policy_fields), END(common_fields),
};
/* clang-format on */

/* A policy has a run's field either directly in its spec, or in its template. */
static const char *parent_path(const cJSON *object, const char *field)
{
    return dfg_get_key(object, "spec.template.spec", field) ? "spec.template.spec" : "spec";
}

static enum defrag_code check_rule(const struct dfg_schema_reader *reader, struct dfg_rule *rule,
                                   const cJSON *object)
{
    const cJSON *expression =
        dfg_get_key(object, "metadata.annotations", DFG_EXPRESSION_ANNOTATION);
    struct dfg_expression_facts facts;
    char path[64];

    dfg_format(path, sizeof(path), "%s.rule", parent_path(object, "rule"));
    const cJSON *node = dfg_get(object, path);
    if (dfg_rule_check(rule, DFG_AS_FIELDS, reader->err) != DEFRAG_OK)
        return dfg_schema_refuse(reader, node, path, "%s", reader->err->message);
    if (!expression)
        return DEFRAG_OK;
    if (node)
        return dfg_schema_refuse(reader, node, path, "cannot be combined with the annotation %s",
                                 DFG_EXPRESSION_ANNOTATION);
    rule->expression = dfg_as_string(expression);
    if (dfg_expression_check(&facts, rule->expression, reader->err) != DEFRAG_OK)
        return dfg_schema_refuse(reader, expression, DFG_EXPRESSION_ANNOTATION, "%s",
                                 reader->err->message);
    return DEFRAG_OK;
}

static enum defrag_code read_plan_annotations(const struct dfg_schema_reader *reader,
                                              struct dfg_spec *spec, const cJSON *object)
{
    const cJSON *revision = dfg_get_key(object, "metadata.annotations", DFG_COMPACT_ANNOTATION);
    const cJSON *flags = dfg_get_key(object, "metadata.annotations", DFG_FLAGS_ANNOTATION);
    const char *digits = dfg_as_string(revision);

    if (revision && (digits[strspn(digits, "0123456789")] ||
                     !dfg_parse_quantity(&spec->compact_at_most, digits) || !spec->compact_at_most))
        return dfg_schema_refuse(reader, revision, DFG_COMPACT_ANNOTATION,
                                 "must be a revision above zero, in quotes");
    spec->flags = dfg_as_string(flags);
    if (dfg_review_read(&spec->review, reader, object) != DEFRAG_OK)
        return reader->err->code;
    /* Only its message says how far such a plan compacts. To revision 1 is to discard nothing. */
    if (spec->review.is_plan && spec->compaction && !revision) {
        spec->compact_at_most = spec->review.revision > 1 ? spec->review.revision : 1;
        if (spec->limits.keep_revisions == DFG_UNKNOWN)
            spec->limits.keep_revisions = 0;
    }
    /* The reconciler compares its flags with those of a run, and not with a policy's. */
    if (flags && spec->is_policy)
        return dfg_schema_refuse(reader, flags, DFG_FLAGS_ANNOTATION,
                                 "belongs on a saved plan, not on a policy");
    return DEFRAG_OK;
}

static enum defrag_code read_schedule(const struct dfg_schema_reader *reader, struct draft *draft,
                                      const cJSON *spec)
{
    struct dfg_cron *cron = &draft->spec.policy.cron;
    const cJSON *zone = dfg_get(spec, "timeZone");

    if (!draft->schedule)
        return draft->time_zone ? dfg_schema_refuse(reader, zone, "spec.timeZone", "needs schedule")
                                : DEFRAG_OK;
    if (dfg_cron_parse(cron, draft->schedule, reader->err) != DEFRAG_OK)
        return dfg_schema_refuse(reader, dfg_get(spec, "schedule"), "spec.schedule", "%s",
                                 reader->err->message);
    if (draft->time_zone && dfg_zone_find(&cron->zone, draft->time_zone, reader->err) != DEFRAG_OK)
        return dfg_schema_refuse(reader, zone, "spec.timeZone", "%s", reader->err->message);
    return DEFRAG_OK;
}

static enum defrag_code check_policy(const struct dfg_schema_reader *reader, struct draft *draft,
                                     const cJSON *object)
{
    struct dfg_policy *policy = &draft->spec.policy;
    const cJSON *spec = dfg_get(object, "spec"), *when = dfg_get(spec, "when");

    for (const struct dfg_field *field = run_fields; field->name; field++)
        if (dfg_get(spec, field->name) && dfg_get_key(spec, "template.spec", field->name))
            return dfg_schema_refuse(reader, dfg_get(spec, field->name), "spec",
                                     "%s is given both here and under template.spec", field->name);
    if (!draft->schedule && !when)
        return dfg_schema_refuse(reader, spec, "spec", "a policy needs schedule, when, or both");
    if (when && !dfg_policy_has_when(policy))
        return dfg_schema_refuse(reader, when, "spec.when",
                                 "needs freeSpaceAbove, quotaUsageAbove, or both");
    policy->allow_concurrent = strcmp(draft->concurrency, "Allow") == 0;
    if (!policy->allow_concurrent && strcmp(draft->concurrency, "Forbid") != 0)
        return dfg_schema_refuse(reader, dfg_get(spec, "concurrencyPolicy"),
                                 "spec.concurrencyPolicy", "\"%.80s\" is not Forbid or Allow",
                                 draft->concurrency);
    policy->scheduled = draft->schedule != NULL;
    draft->spec.bad_schedule = read_schedule(reader, draft, spec) != DEFRAG_OK;
    if (draft->spec.bad_schedule)
        return reader->err->code;
    if (draft->spec.history_limit == DFG_UNKNOWN && draft->spec.ttl_seconds == DFG_UNKNOWN)
        draft->spec.history_limit = DFG_DEFAULT_POLICY_HISTORY;
    return DEFRAG_OK;
}

static enum defrag_code check(const struct dfg_schema_reader *reader, struct draft *draft,
                              const cJSON *object)
{
    const cJSON *reference = dfg_get_key(object, parent_path(object, "clusterRef"), "clusterRef");
    size_t length = strlen(draft->spec.cluster);

    if (length == 0 || length > 253)
        return dfg_schema_refuse(reader, reference ? reference : object, "spec.clusterRef.name",
                                 length ? "has more than 253 characters" : "is required");
    if (draft->spec.is_policy && check_policy(reader, draft, object) != DEFRAG_OK)
        return reader->err->code;
    if (dfg_limits_check_kept(reader, object) ||
        read_plan_annotations(reader, &draft->spec, object))
        return reader->err->code;
    return check_rule(reader, &draft->spec.rule, object);
}

enum defrag_code dfg_spec_read(struct dfg_spec *out, const cJSON *object, bool is_policy,
                               const char *file, struct defrag_error *err)
{
    struct draft draft = {
        .spec = { .cluster = "",
                  .ttl_seconds = DFG_UNKNOWN,
                  .min_available = DFG_UNKNOWN,
                  .limits = DFG_NO_LIMITS,
                  .flags = "",
                  .is_policy = is_policy,
                  .policy = { .min_interval = DFG_DEFAULT_MIN_INTERVAL,
                              .starting_deadline = DFG_UNKNOWN },
                  .history_limit = DFG_UNKNOWN },
        .concurrency = "Forbid",
    };
    struct dfg_schema_reader reader = { &draft, file, err };
    enum defrag_code rc =
        dfg_schema_read(&reader, object, "", is_policy ? policy_object : run_object);

    if (rc == DEFRAG_OK)
        rc = check(&reader, &draft, object);
    *out = draft.spec;
    return rc;
}

void dfg_spec_apply(struct dfg_sweep_settings *sweep, const struct dfg_spec *spec,
                    bool deadline_given)
{
    sweep->rule = spec->rule;
    sweep->min_available = spec->min_available;
    sweep->compaction = spec->compaction;
    sweep->compact_at_most = spec->compact_at_most;
    sweep->reviewed = (struct dfg_reviewed){
        .cluster_id = spec->review.cluster_id,
        .member_id = spec->review.member_id,
        .members = spec->review.is_plan ? spec->review.members : NULL,
        .rescue = spec->review.rescue,
    };
    dfg_limits_apply(sweep, &spec->limits, deadline_given);
}

static void put_quantity(cJSON *object, const char *path, int64_t bytes)
{
    static const char *const units[] = { "", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei" };
    size_t unit = 0;
    char text[32];

    if (bytes == 0)
        return;
    for (; bytes % DFG_KIB == 0 && unit + 1 < DFG_COUNT(units); unit++)
        bytes /= DFG_KIB;
    snprintf(text, sizeof(text), "%" PRId64 "%s", bytes, units[unit]);
    dfg_put_string(object, path, text);
}

void dfg_resource_put_spec(cJSON *object, const struct defrag_report *report)
{
    const struct dfg_rule *rule = &report->rule;

    if (rule->expression)
        dfg_put_key(object, "metadata.annotations", DFG_EXPRESSION_ANNOTATION,
                    cJSON_CreateString(rule->expression));
    if (rule->all)
        dfg_put(object, "spec.rule.all", cJSON_CreateTrue());
    put_quantity(object, "spec.rule.freeSpaceAbove", rule->free_space_above);
    if (rule->quota_usage_above) {
        char share[24];

        snprintf(share, sizeof(share), "%" PRId64 "%%", rule->quota_usage_above);
        dfg_put_string(object, "spec.rule.quotaUsageAbove", share);
    }
    put_quantity(object, "spec.rule.minReclaim", rule->min_reclaim);
    dfg_put_integer(object, "spec.minAvailable", report->min_available);
    if (report->compaction)
        dfg_put(object, "spec.compaction", cJSON_CreateTrue());
}

void dfg_spec_copy_annotations(cJSON *to, const cJSON *from)
{
    static const char *const names[] = { DFG_EXPRESSION_ANNOTATION, DFG_LIMITS_ANNOTATION,
                                         DFG_COMPACT_ANNOTATION, DFG_FLAGS_ANNOTATION,
                                         DFG_REVIEW_ANNOTATION };

    for (size_t i = 0; i < DFG_COUNT(names); i++) {
        const cJSON *value = dfg_get_key(from, "metadata.annotations", names[i]);

        if (value)
            dfg_put_key(to, "metadata.annotations", names[i], cJSON_Duplicate(value, true));
    }
}

void dfg_spec_copy_to_run(cJSON *run, const cJSON *policy)
{
    for (const struct dfg_field *field = run_fields; field->name; field++) {
        const cJSON *value = dfg_get_key(policy, parent_path(policy, field->name), field->name);

        if (value)
            dfg_put_key(run, "spec", field->name, cJSON_Duplicate(value, true));
    }
    dfg_spec_copy_annotations(run, policy);
    dfg_limits_annotate(run);
}
