/* The objects of one kind that the controller knows. */
#ifndef DFG_CACHE_H
#define DFG_CACHE_H

#include "kube/client/list.h"
#include "kube/controller/object.h"

/* Objects of one kind, sorted by namespace and name. Starts zeroed. */
struct dfg_cache {
    struct dfg_object **objects;
    size_t count, capacity;
};

/* Returns NULL if there is none, or if the reference has another UID. */
struct dfg_object *dfg_cache_find(const struct dfg_cache *cache, const struct dfg_ref *ref);
/* Takes over the object, which may be NULL. One that is there already keeps its address, its retry
 * state and its links, and is never set back to an older version. False when out of memory. */
bool dfg_cache_put(struct dfg_cache *cache, struct dfg_object *object);
/* Returns the object, which the caller now owns, or NULL. */
struct dfg_object *dfg_cache_take(struct dfg_cache *cache, const struct dfg_ref *ref);
void dfg_cache_release(struct dfg_cache *cache);
/* Adds what the listing names to the cache, and sets the listing's version. */
enum dfg_answer dfg_cache_list(struct dfg_cache *cache, struct dfg_api *api,
                               struct dfg_listing *listing, struct defrag_error *err);

#endif
