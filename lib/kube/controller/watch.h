/* A table that follows one kind of object on the API server. */
#ifndef DFG_WATCH_H
#define DFG_WATCH_H

#include "kube/controller/object.h"

struct dfg_feed {
    struct dfg_table table; /* For the thread that calls dfg_feed_take() alone. */

    struct defrag_options options;
    struct defrag_cancel stop;
    struct dfg_api api;
    struct dfg_listing listing;
    int bell;
    pthread_t thread;
    bool watching;
    bool lacked_crd; /* When it was opened. */

    pthread_mutex_t mutex; /* Guards the news below. */
    bool relisted;
    struct dfg_table listed;
    uint64_t listed_version;
    struct dfg_object *changes, **changes_end; /* A deleted object has version 0. */
};

/* Makes the first list, and with --watch starts a thread that writes to the eventfd whenever there
 * is news. Only runs need their CRD. Close *feed whatever the result. */
enum defrag_code dfg_feed_open(struct dfg_feed *feed, const struct dfg_collection *of,
                               struct dfg_login *login, const struct defrag_options *options,
                               int bell, struct defrag_error *err);
/* Accepts a zeroed feed. */
void dfg_feed_close(struct dfg_feed *feed);

/* Brings the table up to date. Returns the objects that are gone, as a list for the caller to free.
 */
struct dfg_object *dfg_feed_take(struct dfg_feed *feed);

#endif
