/* Keeps objects sorted and at their newest version, by listing and watching them on a thread. */
#include "reconcile/watch.h"

#include "resources/status.h"

#include <stdlib.h>
#include <string.h>

#define LONGEST_PAUSE (30 * DFG_SECOND)

static int compare(const struct dfg_ref *a, const struct dfg_ref *b)
{
    int order = strcmp(a->namespace_name, b->namespace_name);

    return order ? order : strcmp(a->name, b->name);
}

/* Sets *index to where the name is, or would go. */
static struct dfg_object *locate(size_t *index, const struct dfg_cache *cache,
                                 const struct dfg_ref *ref)
{
    size_t low = 0, high = cache->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (compare(&cache->objects[middle]->ref, ref) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *index = low;
    return low < cache->count && compare(&cache->objects[low]->ref, ref) == 0 ? cache->objects[low]
                                                                              : NULL;
}

struct dfg_object *dfg_cache_find(const struct dfg_cache *cache, const struct dfg_ref *ref)
{
    size_t index = 0;
    struct dfg_object *object = locate(&index, cache, ref);

    return object && (!ref->uid || strcmp(ref->uid, object->ref.uid) == 0) ? object : NULL;
}

static bool grow(struct dfg_cache *cache)
{
    size_t capacity = cache->capacity ? cache->capacity * 2 : 64;
    struct dfg_object **objects =
        reallocarray(cache->objects, capacity, sizeof(struct dfg_object *));

    if (objects)
        *cache = (struct dfg_cache){ objects, cache->count, capacity };
    return objects != NULL;
}

bool dfg_cache_put(struct dfg_cache *cache, struct dfg_object *object)
{
    size_t index = 0;
    struct dfg_object *kept = object ? locate(&index, cache, &object->ref) : NULL;

    if (kept && object->version > kept->version)
        dfg_object_update(kept, object);
    if (!object || kept || (cache->count == cache->capacity && !grow(cache))) {
        dfg_object_free(object);
        return kept != NULL;
    }
    memmove(cache->objects + index + 1, cache->objects + index,
            (cache->count++ - index) * sizeof(struct dfg_object *));
    cache->objects[index] = object;
    return true;
}

/* Returns the object, which the caller now owns, or NULL. */
static struct dfg_object *cache_take(struct dfg_cache *cache, const struct dfg_ref *ref)
{
    size_t index = 0;
    struct dfg_object *object = locate(&index, cache, ref);

    if (!object || strcmp(ref->uid, object->ref.uid) != 0)
        return NULL;
    memmove(cache->objects + index, cache->objects + index + 1,
            (--cache->count - index) * sizeof(struct dfg_object *));
    return object;
}

static void cache_release(struct dfg_cache *cache)
{
    for (size_t i = 0; i < cache->count; i++)
        dfg_object_free(cache->objects[i]);
    free(cache->objects);
    *cache = (struct dfg_cache){ 0 };
}

struct filling {
    struct dfg_cache *cache;
    const struct dfg_collection *of;
};

static bool fill(void *context, const cJSON *tree, bool deleted)
{
    const struct filling *filling = context;

    (void)deleted;
    return dfg_cache_put(filling->cache, dfg_object_new(filling->of, tree));
}

enum dfg_answer dfg_cache_list(struct dfg_cache *cache, struct dfg_api *api,
                               struct dfg_listing *listing, struct defrag_error *err)
{
    struct filling filling = { cache, listing->ref.of };
    struct dfg_listing own = { listing->ref, listing->selector, fill, &filling, "" };
    enum dfg_answer answer = dfg_api_list(api, &own, err);

    memcpy(listing->version, own.version, sizeof(own.version));
    return answer;
}

static void free_list(struct dfg_object *list)
{
    while (list) {
        struct dfg_object *next = list->next;

        dfg_object_free(list);
        list = next;
    }
}

/* The caller holds the mutex. */
static struct dfg_object *take_changes(struct dfg_watch *watch)
{
    struct dfg_object *changes = watch->changes;

    watch->changes = NULL;
    watch->changes_end = &watch->changes;
    return changes;
}

static bool post_change(void *context, const cJSON *tree, bool deleted)
{
    struct dfg_watch *watch = context;
    struct dfg_object *object = dfg_object_new(watch->listing.ref.of, tree);

    if (!object)
        return false;
    if (deleted)
        object->version = 0;
    pthread_mutex_lock(&watch->mutex);
    *watch->changes_end = object;
    watch->changes_end = &object->next;
    pthread_mutex_unlock(&watch->mutex);
    dfg_pool_wake(watch->pool);
    return true;
}

/* Whether its CRD may be missing, and installed later. */
static bool is_optional(const struct dfg_watch *watch)
{
    return watch->listing.ref.of != &dfg_runs;
}

/* Leaves the listing without a version unless it can be watched from there. */
static enum dfg_answer list(struct dfg_watch *watch, struct defrag_error *err)
{
    struct dfg_cache listed = { 0 };
    enum dfg_answer answer = dfg_cache_list(&listed, &watch->api, &watch->listing, err);

    if (is_optional(watch))
        answer = dfg_api_unless_unserved(&watch->api, watch->listing.ref.of, answer);
    if (answer != DFG_API_OK) {
        *watch->listing.version = '\0';
        cache_release(&listed);
        return answer;
    }
    pthread_mutex_lock(&watch->mutex);
    free_list(take_changes(watch));
    cache_release(&watch->listed);
    watch->listed = listed;
    watch->listed_version = strtoull(watch->listing.version, NULL, 10);
    watch->relisted = true;
    pthread_mutex_unlock(&watch->mutex);
    dfg_pool_wake(watch->pool);
    return answer;
}

static bool is_fine(const struct dfg_watch *watch, enum dfg_answer answer)
{
    return answer == DFG_API_OK || (answer == DFG_API_UNSERVED && is_optional(watch));
}

static void *follow(void *context)
{
    struct dfg_watch *watch = context;
    struct defrag_error err;
    int64_t failures = 0;
    bool warned = false;

    while (dfg_cancel_level_of(&watch->stop) == DFG_NOT_CANCELLED) {
        int64_t began = dfg_clock_ms();
        enum dfg_answer answer = *watch->listing.version ? DFG_API_OK : list(watch, &err);

        if (answer == DFG_API_OK)
            answer = dfg_api_watch(&watch->api, &watch->listing, &err);
        if (answer != DFG_API_OK && answer != DFG_API_TROUBLE)
            *watch->listing.version = '\0';
        if (dfg_clock_ms() - began > LONGEST_PAUSE) {
            failures = 0;
            warned = false;
        }
        if (!warned && !is_fine(watch, answer) && answer != DFG_API_EXPIRED &&
            dfg_cancel_level_of(&watch->stop) == DFG_NOT_CANCELLED) {
            dfg_emit_error(&watch->caller, DEFRAG_EVENT_WARNING, &err);
            warned = true;
        }
        if (failures++ > 0)
            dfg_pause(dfg_back_off(DFG_TICK_MS, failures, LONGEST_PAUSE), &watch->stop,
                      DFG_CANCEL_GRACEFUL);
    }
    return NULL;
}

enum defrag_code dfg_watch_open(struct dfg_watch *watch, const struct dfg_collection *of,
                                const struct dfg_scope *scope, struct defrag_error *err)
{
    *watch = (struct dfg_watch){
        .caller = *scope->caller,
        .stop = { .parent = scope->caller->cancel },
        .listing = { .ref = { of, scope->kube->all_namespaces ? NULL : scope->kube->namespace_name,
                              NULL, NULL },
                     .selector = of == &dfg_clusters ? NULL : scope->kube->selector,
                     .visit = post_change,
                     .context = watch },
        .pool = scope->pool,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changes_end = &watch->changes,
    };
    watch->caller.cancel = &watch->stop;
    dfg_api_init(&watch->api, scope->login, &watch->caller, scope->dial_timeout);

    enum dfg_answer answer = list(watch, err);
    if (!is_fine(watch, answer))
        return err->code;
    watch->lacked_crd = answer == DFG_API_UNSERVED;
    watch->watching = scope->watch && pthread_create(&watch->thread, NULL, follow, watch) == 0;
    return watch->watching == scope->watch ? DEFRAG_OK : dfg_fail_memory(err);
}

void dfg_watch_close(struct dfg_watch *watch)
{
    atomic_store(&watch->stop.requests, DFG_CANCEL_IMMEDIATE);
    if (watch->watching)
        pthread_join(watch->thread, NULL);
    free_list(watch->changes);
    cache_release(&watch->listed);
    cache_release(&watch->cache);
    dfg_api_release(&watch->api);
}

static void retire(struct dfg_object **gone, struct dfg_cache *cache, const struct dfg_ref *ref)
{
    struct dfg_object *object = cache_take(cache, ref);

    if (object) {
        object->next = *gone;
        *gone = object;
    }
}

/* What we wrote after the list was made is not in it, and stays. */
static void merge(struct dfg_object **gone, struct dfg_cache *cache, struct dfg_cache *listed,
                  uint64_t version)
{
    for (size_t i = cache->count; i-- > 0;)
        if (cache->objects[i]->version <= version &&
            !dfg_cache_find(listed, &cache->objects[i]->ref))
            retire(gone, cache, &cache->objects[i]->ref);
    for (size_t i = 0; i < listed->count; i++)
        dfg_cache_put(cache, listed->objects[i]);
    free(listed->objects);
}

struct dfg_object *dfg_watch_take(struct dfg_watch *watch)
{
    struct dfg_object *gone = NULL;

    pthread_mutex_lock(&watch->mutex);
    if (watch->relisted)
        merge(&gone, &watch->cache, &watch->listed, watch->listed_version);
    watch->listed = (struct dfg_cache){ 0 };
    watch->relisted = false;
    struct dfg_object *change = take_changes(watch);
    pthread_mutex_unlock(&watch->mutex);

    for (struct dfg_object *next = NULL; change; change = next) {
        next = change->next;
        if (change->version == 0) {
            retire(&gone, &watch->cache, &change->ref);
            dfg_object_free(change);
        } else {
            dfg_cache_put(&watch->cache, change);
        }
    }
    return gone;
}
