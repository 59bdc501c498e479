/* A cache that follows one kind of object on the API server. */
#ifndef DFG_WATCH_H
#define DFG_WATCH_H

#include "kube/controller/cache.h"
#include "kube/controller/scope.h"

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
