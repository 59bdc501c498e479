/* Keeping objects sorted by namespace and name, each at its newest version. */
#include "kube/controller/cache.h"

#include <stdlib.h>
#include <string.h>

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

struct dfg_object *dfg_cache_take(struct dfg_cache *cache, const struct dfg_ref *ref)
{
    size_t index = 0;
    struct dfg_object *object = locate(&index, cache, ref);

    if (!object || strcmp(ref->uid, object->ref.uid) != 0)
        return NULL;
    memmove(cache->objects + index, cache->objects + index + 1,
            (--cache->count - index) * sizeof(struct dfg_object *));
    return object;
}

void dfg_cache_release(struct dfg_cache *cache)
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
