/* What a policy gives its runs, and whether a run still has that. */
#include "kube/controller/follow_policy.h"

#include "kube/controller/hash.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAX_LABEL_VALUE 63

static cJSON *run_fields_of(const cJSON *object)
{
    cJSON *fields = cJSON_CreateObject();

    dfg_spec_copy_to_run(fields, object);
    return fields;
}

uint32_t dfg_template_fingerprint(const cJSON *object)
{
    cJSON *fields = run_fields_of(object);
    char *text = cJSON_PrintUnformatted(fields);
    uint32_t fingerprint = text ? dfg_hash(text) : 0;

    free(text);
    cJSON_Delete(fields);
    return fingerprint;
}

uint32_t dfg_template_given(const cJSON *run)
{
    const cJSON *note = dfg_get_key(run, "metadata.annotations", DFG_TEMPLATE_ANNOTATION);

    return note ? (uint32_t)strtoul(dfg_as_string(note), NULL, 16) : dfg_template_fingerprint(run);
}

static void put_template(cJSON *run, const cJSON *policy)
{
    char text[16];

    dfg_format(text, sizeof(text), "%08" PRIx32, dfg_template_fingerprint(policy));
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
