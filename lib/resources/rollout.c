/* Reads from a StatefulSet when Kubernetes may stop a member: in a rollout, or for a long pause. */
#include "resources/rollout.h"

#include "report/suggest.h"
#include "util/json.h"
#include "util/text.h"
#include "util/units.h"

#include <inttypes.h>

/* The sweep's lock is not renewed while we read. */
#define READ_TIME_MS (5 * DFG_SECOND)
/* Far beyond any pause, and small enough to multiply. */
#define MAX_PROBE_NUMBER 1000000

static const struct dfg_collection stateful_sets = { "/apis/apps/v1", "apps", "statefulsets",
                                                     "StatefulSet" };

/* Kubernetes leaves out a count of zero. */
static int64_t count_at(const cJSON *set, const char *path)
{
    int64_t count = dfg_get_integer(set, path);

    return count > 0 ? count : 0;
}

/* Kubernetes replaces no pod below the partition, and none at all under OnDelete. */
static int64_t pods_to_update(const cJSON *set)
{
    if (dfg_has_string(set, "spec.updateStrategy.type", "OnDelete"))
        return 0;
    return count_at(set, "spec.replicas") -
           count_at(set, "spec.updateStrategy.rollingUpdate.partition");
}

static enum defrag_code check_settled(const cJSON *set, const char *name, struct defrag_error *err)
{
    int64_t wanted = count_at(set, "spec.replicas"), pods = count_at(set, "status.replicas");
    int64_t updated = count_at(set, "status.updatedReplicas");
    int64_t ready = count_at(set, "status.readyReplicas");

    if (count_at(set, "status.observedGeneration") < count_at(set, "metadata.generation"))
        return dfg_fail(err, DEFRAG_EDEFERRED,
                        "StatefulSet %s has a change that is yet to be rolled out", name);
    if (pods != wanted)
        return dfg_fail(err, DEFRAG_EDEFERRED,
                        "StatefulSet %s is scaling from %" PRId64 " to %" PRId64 " pods", name,
                        pods, wanted);
    if (updated < pods_to_update(set))
        return dfg_fail(err, DEFRAG_EDEFERRED,
                        "StatefulSet %s is rolling out: %" PRId64 " of %" PRId64
                        " pods are updated",
                        name, updated, wanted);
    if (ready < wanted)
        return dfg_fail(err, DEFRAG_EDEFERRED,
                        "StatefulSet %s has only %" PRId64 " of %" PRId64 " pods ready", name,
                        ready, wanted);
    return DEFRAG_OK;
}

enum defrag_code dfg_rollout_check(struct dfg_api *api, const char *namespace_name,
                                   const char *name, const struct dfg_cluster *cluster,
                                   struct defrag_error *err)
{
    struct dfg_ref ref = { &stateful_sets, namespace_name, name, NULL };
    struct defrag_error failure = { 0 };
    cJSON *set = NULL;

    /* The alarm fails etcd's /health, so a rollout may be unable to end until after the rescue. */
    if (!*name || dfg_cluster_nospace(cluster))
        return DEFRAG_OK;
    api->give_up_at = dfg_clock_ms() + READ_TIME_MS;

    enum dfg_answer answer = dfg_api_get(&set, api, &ref, &failure);
    api->give_up_at = 0;
    if (answer != DFG_API_OK) {
        *err = failure;
        if (answer == DFG_API_ABSENT)
            dfg_hint(err, "Correct the key statefulset of the cluster's Secret, or remove it.");
        return err->code = DEFRAG_EDEFERRED;
    }

    enum defrag_code code = check_settled(set, name, err);
    if (code != DEFRAG_OK)
        dfg_hint_command(err, "Follow it with:", "kubectl", "-n", namespace_name, "get",
                         "statefulset", name, "--watch");
    cJSON_Delete(set);
    return code;
}

/* The API server has filled in the defaults. */
static int64_t probe_number(const cJSON *probe, const char *field)
{
    int64_t number = dfg_get_integer(probe, field);

    return number < 1 ? 1 : number < MAX_PROBE_NUMBER ? number : MAX_PROBE_NUMBER;
}

/* At worst a probe starts with the pause. The kubelet starts the next after a period, or once the
 * last has timed out. A frozen member still accepts connections, so a TCP probe passes. */
static int64_t fatal_pause_of(const cJSON *container)
{
    const cJSON *probe = dfg_get(container, "livenessProbe");
    int64_t timeout = probe_number(probe, "timeoutSeconds");
    int64_t period = probe_number(probe, "periodSeconds");
    int64_t retries = probe_number(probe, "failureThreshold") - 1;

    if (!probe || dfg_get(probe, "tcpSocket"))
        return 0;
    return (retries * (period > timeout ? period : timeout) + timeout) * DFG_SECOND;
}

/* A sidecar's probe kills only the sidecar. Unless one is called etcd, any container may be it. */
static int64_t shortest_fatal_pause(const cJSON *containers)
{
    const cJSON *container = NULL;
    int64_t shortest = 0;

    cJSON_ArrayForEach (container, containers) {
        int64_t pause = fatal_pause_of(container);

        if (dfg_has_string(container, "name", "etcd"))
            return pause;
        if (pause && (!shortest || pause < shortest))
            shortest = pause;
    }
    return shortest;
}

enum dfg_answer dfg_rollout_fatal_pause(int64_t *out, struct dfg_api *api,
                                        const char *namespace_name, const char *name,
                                        struct defrag_error *err)
{
    struct dfg_ref ref = { &stateful_sets, namespace_name, name, NULL };
    cJSON *set = NULL;
    enum dfg_answer answer = dfg_api_get(&set, api, &ref, err);

    *out = shortest_fatal_pause(dfg_get(set, "spec.template.spec.containers"));
    cJSON_Delete(set);
    return answer;
}
