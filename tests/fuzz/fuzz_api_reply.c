#include "kube/api.h"
#include "reconcile/object.h"
#include "reconcile/policy_status.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct dfg_request request = { "GET", "get", .ref = { &dfg_runs, "a", "b", NULL } };
    cJSON *reply = dfg_reply_parse((const char *)data, size);
    struct dfg_object *policy = dfg_object_new(&dfg_policies, reply);
    struct dfg_object *run = dfg_object_new(&dfg_runs, reply);
    struct defrag_error err;

    dfg_reply_explain(&request, (long)dfg_get_integer(reply, "code"), reply, &err);
    policy->runs = run;

    struct dfg_policy_status status = dfg_policy_tally(policy, INT32_MAX);
    if (!dfg_policy_status_is_stored(policy, &status))
        cJSON_Delete(dfg_policy_status_tree(policy, &status));
    dfg_object_free(run);
    dfg_object_free(policy);
    cJSON_Delete(reply);
    return 0;
}
