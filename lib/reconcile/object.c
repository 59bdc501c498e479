/* Reads the few facts that are kept of a run or a policy, and what a policy gives its runs. */
#include "reconcile/object.h"

#include "kube/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Rewriting a file that is already packed can still move its size by a few pages. */
#define LEAST_FRUIT DFG_MIB

#define MAX_LABEL_VALUE 63

enum dfg_keeper dfg_keeper_of(const cJSON *tree)
{
    const cJSON *record = dfg_get_key(tree, "metadata.labels", DFG_RECORD_LABEL);
    const cJSON *writers = dfg_get(tree, "metadata.managedFields"), *writer = NULL;

    if (dfg_get(tree, "metadata.deletionTimestamp"))
        return DFG_GOING;
    if (record && !(strcmp(dfg_as_string(record), "rescue") == 0 &&
                    dfg_status_is_final(dfg_get(tree, "status"))))
        return DFG_RECORDED;
    cJSON_ArrayForEach (writer, writers)
        if (dfg_has_string(writer, "subresource", "status") &&
            !dfg_has_string(writer, "manager", DFG_MANAGER))
            return DFG_FOREIGN;
    return DFG_OURS;
}

static bool is_fruitful(const cJSON *status)
{
    const cJSON *members = dfg_get(status, "members"), *member = NULL;

    cJSON_ArrayForEach (member, members)
        if (dfg_get_integer(member, "reclaimedBytes") >= LEAST_FRUIT)
            return true;
    return cJSON_IsTrue(dfg_get(status, "alarmDisarmed"));
}

static cJSON *run_fields_of(const cJSON *object)
{
    cJSON *fields = cJSON_CreateObject();

    dfg_spec_copy_to_run(fields, object);
    return fields;
}

/* Of the run's own fields, in a policy or a run. Returns 0 when out of memory. */
static uint32_t template_fingerprint(const cJSON *object)
{
    cJSON *fields = run_fields_of(object);
    char *text = cJSON_PrintUnformatted(fields);
    uint32_t fingerprint = text ? dfg_hash(text) : 0;

    free(text);
    cJSON_Delete(fields);
    return fingerprint;
}

/* The fingerprint of what a run was last given. */
static uint32_t template_given(const cJSON *run)
{
    const cJSON *note = dfg_get_key(run, "metadata.annotations", DFG_TEMPLATE_ANNOTATION);

    return note ? (uint32_t)strtoul(dfg_as_string(note), NULL, 16) : template_fingerprint(run);
}

static bool read_run(struct dfg_object *object, const cJSON *tree)
{
    const cJSON *owners = dfg_get(tree, "metadata.ownerReferences"), *owner = NULL;
    const cJSON *status = dfg_get(tree, "status");
    struct dfg_run_facts *run = &object->run;

    run->started = dfg_get(status, "startedAt") != NULL;
    run->finished = dfg_status_is_final(status);
    run->complete = dfg_has_string(status, "phase", "Complete");
    run->fruitful = is_fruitful(status);
    run->changed_cluster = dfg_run_changed_cluster(tree);
    run->completed_at = dfg_get_time(status, "completedAt");
    run->ttl = dfg_get_integer(tree, "spec.ttlSecondsAfterFinished");
    run->fingerprint = owners && !run->complete ? template_given(tree) : 0;
    object->cluster = strndup(dfg_get_string(tree, "spec.clusterRef.name"), 253);
    cJSON_ArrayForEach (owner, owners)
        if (dfg_has_string(owner, "kind", DFG_POLICY_KIND))
            return (run->policy_name = strndup(dfg_get_string(owner, "name"), 253)) &&
                   (run->policy_uid = strndup(dfg_get_string(owner, "uid"), 64));
    return true;
}

static bool read_active(struct dfg_policy_facts *facts, const cJSON *active)
{
    const cJSON *entry = NULL;
    size_t size = 2;

    cJSON_ArrayForEach (entry, active)
        size += strlen(dfg_get_string(entry, "name")) + 1;
    if (!(facts->active = malloc(size)))
        return false;

    char *end = stpcpy(facts->active, " ");
    cJSON_ArrayForEach (entry, active)
        end = stpcpy(stpcpy(end, dfg_get_string(entry, "name")), " ");
    facts->past.active = cJSON_GetArraySize(active);
    return true;
}

static bool read_policy(struct dfg_object *object, const cJSON *tree)
{
    struct dfg_policy_facts *facts = object->policy = calloc(1, sizeof(*facts));
    struct defrag_error err;
    struct dfg_spec spec;

    if (!facts)
        return false;
    if (dfg_spec_read(&spec, tree, true, NULL, &err) && !(facts->problem = strdup(err.message)))
        return false;
    facts->policy = spec.policy;
    /* Reading an invalid spec may have stopped before this field. */
    facts->policy.suspend = cJSON_IsTrue(dfg_get(tree, "spec.suspend"));
    facts->fingerprint = template_fingerprint(tree);
    facts->bad_schedule = spec.bad_schedule;
    facts->history_limit = facts->problem ? DFG_UNKNOWN : spec.history_limit;
    facts->past = dfg_spec_policy_past(tree, dfg_now());
    facts->next = dfg_get_time(tree, "status.nextScheduleTime");
    facts->last_success = dfg_get_time(tree, "status.lastSuccessfulTime");
    facts->observed_generation = dfg_get_integer(tree, "status.observedGeneration");
    object->cluster = strndup(spec.cluster, 253);
    return read_active(facts, dfg_get(tree, "status.active"));
}

struct dfg_object *dfg_object_new(const struct dfg_collection *of, const cJSON *tree)
{
    const cJSON *metadata = dfg_get(tree, "metadata");
    struct dfg_object *object = calloc(1, sizeof(*object));
    bool is_policy = of == &dfg_policies;

    if (!object)
        return NULL;
    object->ref = (struct dfg_ref){ of, strdup(dfg_get_string(metadata, "namespace")),
                                    strdup(dfg_get_string(metadata, "name")),
                                    strdup(dfg_get_string(metadata, "uid")) };
    object->version = strtoull(dfg_get_string(metadata, "resourceVersion"), NULL, 10);
    object->first_version = object->version;
    object->generation = dfg_get_integer(metadata, "generation");
    object->created_at = dfg_get_time(metadata, "creationTimestamp");
    object->keeper = dfg_keeper_of(tree);
    object->condition = dfg_condition_of(dfg_get(tree, "status"),
                                         is_policy ? DFG_POLICY_CONDITION : DFG_RUN_CONDITION);
    object->condition.reason = strndup(object->condition.reason, 64);
    object->condition.message = NULL;
    if ((is_policy ? read_policy(object, tree) : read_run(object, tree)) && object->cluster &&
        object->ref.namespace_name && object->ref.name && object->ref.uid &&
        object->condition.reason)
        return object;
    dfg_object_free(object);
    return NULL;
}

void dfg_object_free(struct dfg_object *object)
{
    if (!object)
        return;
    if (object->policy) {
        free(object->policy->active);
        free(object->policy->problem);
    }
    free(object->policy);
    free((char *)object->ref.namespace_name);
    free((char *)object->ref.name);
    free((char *)object->ref.uid);
    free((char *)object->condition.reason);
    free(object->cluster);
    free(object->run.policy_name);
    free(object->run.policy_uid);
    free(object->firing.trouble.message);
    cJSON_Delete(object->attempts.unwritten);
    free(object);
}

void dfg_object_update(struct dfg_object *kept, struct dfg_object *fresh)
{
    struct dfg_object old = *kept;

    *kept = *fresh;
    kept->next = old.next;
    kept->runs = old.runs;
    kept->record = old.record;
    kept->sibling = old.sibling;
    if (strcmp(old.ref.uid, fresh->ref.uid) == 0) {
        kept->first_version = old.first_version;
        kept->explained = old.explained;
        kept->retry = old.retry;
        kept->attempts = old.attempts;
        kept->firing = old.firing;
        old.attempts.unwritten = NULL;
        old.firing.trouble.message = NULL;
    }
    /* An edit may have mended what was wrong, so find out at once. */
    if (kept->generation != old.generation) {
        kept->retry = (struct dfg_retry){ 0 };
        kept->firing.probed_tick = kept->firing.probe_after = 0;
        kept->firing.trouble.reason = NULL;
        kept->firing.resting = false;
    }
    *fresh = old;
}

void dfg_set_trouble(struct dfg_trouble *trouble, const char *reason,
                     const struct defrag_error *err)
{
    free(trouble->message);
    *trouble =
        (struct dfg_trouble){ true, reason, reason ? strdup(dfg_message_of(err).text) : NULL };
}

bool dfg_policy_lists(const struct dfg_object *policy, const char *run_name)
{
    char word[260];

    if (policy->policy->past.active == 0)
        return false;
    snprintf(word, sizeof(word), " %s ", run_name);
    return strstr(policy->policy->active, word) != NULL;
}

int64_t dfg_run_succeeded_at(const struct dfg_object *run)
{
    return run->run.complete && !dfg_is_future(run->run.completed_at, dfg_now())
               ? run->run.completed_at
               : DFG_UNKNOWN;
}

int64_t dfg_run_tick(const struct dfg_object *run)
{
    const char *suffix = strrchr(run->ref.name, '-');

    return suffix ? strtoll(suffix + 1, NULL, 10) : DFG_UNKNOWN;
}

bool dfg_run_is_waiting(const struct dfg_object *run)
{
    return !run->run.finished && strcmp(run->condition.reason, "Running") != 0;
}

static void put_template(cJSON *run, const cJSON *policy)
{
    char text[16];

    dfg_format(text, sizeof(text), "%08" PRIx32, template_fingerprint(policy));
    dfg_spec_copy_to_run(run, policy);
    dfg_put_key(run, "metadata.annotations", DFG_TEMPLATE_ANNOTATION, cJSON_CreateString(text));
}

cJSON *dfg_run_of_policy(const cJSON *policy)
{
    const char *name = dfg_get_string(policy, "metadata.name");
    cJSON *run = dfg_resource_new(DFG_RUN_KIND);

    dfg_put_string(run, "metadata.namespace", dfg_get_string(policy, "metadata.namespace"));
    /* With the policy's labels, the run matches whichever -l the policy matched. */
    dfg_put_copy(run, "metadata.labels", dfg_get(policy, "metadata.labels"));
    if (strlen(name) <= MAX_LABEL_VALUE)
        dfg_put_key(run, "metadata.labels", DFG_POLICY_LABEL, cJSON_CreateString(name));
    dfg_resource_add_owner(run, DFG_POLICY_KIND, name, dfg_get_string(policy, "metadata.uid"));
    put_template(run, policy);
    return run;
}

/* In a merge patch, only null removes a field. */
static void remove_missing(cJSON *patch, const cJSON *stored, const char *path)
{
    const cJSON *fields = dfg_get(stored, path), *field = NULL;

    cJSON_ArrayForEach (field, fields)
        if (field->string && !dfg_get_key(patch, path, field->string))
            dfg_put_key(patch, path, field->string, cJSON_CreateNull());
}

cJSON *dfg_template_patch(const cJSON *run, const cJSON *policy)
{
    cJSON *patch = cJSON_CreateObject(), *stored = run_fields_of(run);

    put_template(patch, policy);
    if (dfg_get(patch, "spec.rule"))
        remove_missing(patch, stored, "spec.rule");
    remove_missing(patch, stored, "spec");
    remove_missing(patch, stored, "metadata.annotations");
    cJSON_Delete(stored);
    return patch;
}

enum dfg_instruction dfg_instruction_for(const struct dfg_object *run,
                                         const struct dfg_object *policy)
{
    if (!policy)
        return DFG_RUN_GOES_ON;
    return dfg_run_instruction((struct dfg_run_and_policy){
        .changed_cluster = run->run.changed_cluster,
        .suspended = policy->policy->policy.suspend,
        .invalid = policy->policy->problem != NULL,
        .edited = policy->policy->fingerprint != run->run.fingerprint,
        .other_cluster = strcmp(policy->cluster, run->cluster) != 0,
    });
}
