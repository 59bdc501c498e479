/* Lists the clusters that Kubernetes knows: EtcdClusters, and Secrets with our label. */
#include "kube/resources/list_clusters.h"

#include "kube/client/list.h"
#include "kube/client/names.h"
#include "util/json_path.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool make_room(struct dfg_cluster_names *names)
{
    if (names->count < names->capacity)
        return true;

    size_t capacity = names->capacity * 2 + 64;
    struct dfg_cluster_name *larger = reallocarray(names->items, capacity, sizeof(*larger));
    if (!larger)
        return false;
    names->items = larger;
    names->capacity = capacity;
    return true;
}

static bool add_name(void *context, const cJSON *object, bool deleted)
{
    struct dfg_cluster_names *names = context;

    (void)deleted;
    if (names->count == DFG_MAX_CLUSTERS || !make_room(names))
        return false;

    struct dfg_cluster_name *added = &names->items[names->count++];
    added->namespace_name = strdup(dfg_get_string(object, "metadata.namespace"));
    added->name = strdup(dfg_get_string(object, "metadata.name"));
    return added->namespace_name && added->name;
}

static void release_name(struct dfg_cluster_name *name)
{
    free(name->namespace_name);
    free(name->name);
}

static int compare_names(const void *left, const void *right)
{
    const struct dfg_cluster_name *one = left, *other = right;
    int by_namespace = strcmp(one->namespace_name, other->namespace_name);

    return by_namespace ? by_namespace : strcmp(one->name, other->name);
}

/* An EtcdCluster and a Secret may share a name, and a list that starts again repeats some. */
static void remove_repeats(struct dfg_cluster_names *names)
{
    size_t kept = 1;

    if (names->count == 0)
        return;
    qsort(names->items, names->count, sizeof(*names->items), compare_names);
    for (size_t i = 1; i < names->count; i++) {
        if (compare_names(&names->items[kept - 1], &names->items[i]) == 0)
            release_name(&names->items[i]);
        else
            names->items[kept++] = names->items[i];
    }
    names->count = kept;
}

static bool list(struct dfg_cluster_names *out, struct dfg_api *api, struct dfg_ref ref,
                 const char *selector, struct defrag_error *err)
{
    struct dfg_listing listing = { ref, selector, add_name, out, "" };
    enum dfg_answer answer = dfg_api_list(api, &listing, err);

    if (answer != DFG_API_OK && out->count == DFG_MAX_CLUSTERS) {
        dfg_fail(err, DEFRAG_EFAILED, "there are over %d clusters", DFG_MAX_CLUSTERS);
        dfg_hint(err, "Pick fewer with -n or -l.");
        return false;
    }
    return answer == DFG_API_OK ||
           (ref.of == &dfg_clusters &&
            dfg_api_unless_unserved(api, ref.of, answer) == DFG_API_UNSERVED);
}

enum defrag_code dfg_list_clusters(struct dfg_cluster_names *out, struct dfg_api *api,
                                   const char *namespace_name, const char *selector,
                                   struct defrag_error *err)
{
    struct dfg_ref clusters = { .of = &dfg_clusters, .namespace_name = namespace_name };
    struct dfg_ref secrets = { .of = &dfg_secrets, .namespace_name = namespace_name };
    char *labelled = NULL;

    if (asprintf(&labelled, "%s=true%s%s", DFG_CLUSTER_LABEL, selector ? "," : "",
                 selector ? selector : "") < 0)
        return dfg_fail_memory(err);

    bool listed = list(out, api, clusters, selector, err) && list(out, api, secrets, labelled, err);
    free(labelled);
    if (!listed)
        return err->code;
    remove_repeats(out);
    return DEFRAG_OK;
}

void dfg_cluster_names_release(struct dfg_cluster_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        release_name(&names->items[i]);
    free(names->items);
    *names = (struct dfg_cluster_names){ 0 };
}
