/* A cache that follows one kind of object on the API server. */
#ifndef DFG_RECONCILE_WATCH_H
#define DFG_RECONCILE_WATCH_H

#include "kube/api.h"
#include "kube/list.h"
#include "options/settings.h"
#include "reconcile/object.h"
#include "util/pool.h"

/* It borrows everything, so it can be copied. */
struct dfg_scope {
    struct dfg_login *login;
    const struct dfg_kube_settings *kube; /* With the namespace filled in. */
    const struct dfg_caller *caller;
    int64_t dial_timeout;
    bool watch;            /* False for a single pass. */
    struct dfg_pool *pool; /* The main thread waits on it. */
};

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
/* Adds what the listing names to the cache, and sets the listing's version. */
enum dfg_answer dfg_cache_list(struct dfg_cache *cache, struct dfg_api *api,
                               struct dfg_listing *listing, struct defrag_error *err);

struct dfg_watch {
    struct dfg_cache cache; /* For the thread that calls dfg_watch_take() alone. */

    struct dfg_caller caller; /* The controller's, but cancelled through stop. */
    struct defrag_cancel stop;
    struct dfg_api api;
    struct dfg_listing listing;
    struct dfg_pool *pool;
    pthread_t thread;
    bool watching;
    bool lacked_crd; /* When it was opened. */

    pthread_mutex_t mutex; /* Guards the changes below. */
    bool relisted;
    struct dfg_cache listed;
    uint64_t listed_version;
    struct dfg_object *changes, **changes_end; /* A deleted object has version 0. */
};

/* Makes the first list, and with --watch starts a thread that wakes the pool whenever there
 * is a change. Only runs need their CRD. Close *watch whatever the result. */
enum defrag_code dfg_watch_open(struct dfg_watch *watch, const struct dfg_collection *of,
                                const struct dfg_scope *scope, struct defrag_error *err);
/* Accepts a zeroed watch. */
void dfg_watch_close(struct dfg_watch *watch);

/* Brings the cache up to date. Returns a list of the deleted objects, which the caller frees. */
struct dfg_object *dfg_watch_take(struct dfg_watch *watch);

#endif
