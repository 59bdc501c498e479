#include "kube/controller/watch.h"

#include "kube/resources/events.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#define LONGEST_PAUSE (30 * DFG_SECOND)

static void free_list(struct dfg_object *list)
{
    while (list) {
        struct dfg_object *next = list->next;

        dfg_object_free(list);
        list = next;
    }
}

/* The caller holds the mutex. */
static struct dfg_object *take_changes(struct dfg_feed *feed)
{
    struct dfg_object *changes = feed->changes;

    feed->changes = NULL;
    feed->changes_end = &feed->changes;
    return changes;
}

static bool post_change(void *context, const cJSON *tree, bool deleted)
{
    struct dfg_feed *feed = context;
    struct dfg_object *object = dfg_object_new(feed->listing.ref.of, tree);

    if (!object)
        return false;
    if (deleted)
        object->version = 0;
    pthread_mutex_lock(&feed->mutex);
    *feed->changes_end = object;
    feed->changes_end = &object->next;
    pthread_mutex_unlock(&feed->mutex);
    eventfd_write(feed->bell, 1);
    return true;
}

/* Whether its CRD may be missing, and installed later. */
static bool is_optional(const struct dfg_feed *feed)
{
    return feed->listing.ref.of != &dfg_runs;
}

/* Leaves the listing without a version unless it can be watched from there. */
static enum dfg_answer list(struct dfg_feed *feed, struct defrag_error *err)
{
    struct dfg_table listed = { 0 };
    enum dfg_answer answer = dfg_table_list(&listed, &feed->api, &feed->listing, err);

    if (is_optional(feed))
        answer = dfg_api_unless_unserved(&feed->api, feed->listing.ref.of, answer);
    if (answer != DFG_API_OK) {
        *feed->listing.version = '\0';
        dfg_table_release(&listed);
        return answer;
    }
    pthread_mutex_lock(&feed->mutex);
    free_list(take_changes(feed));
    dfg_table_release(&feed->listed);
    feed->listed = listed;
    feed->listed_version = strtoull(feed->listing.version, NULL, 10);
    feed->relisted = true;
    pthread_mutex_unlock(&feed->mutex);
    eventfd_write(feed->bell, 1);
    return answer;
}

static bool is_fine(const struct dfg_feed *feed, enum dfg_answer answer)
{
    return answer == DFG_API_OK || (answer == DFG_API_UNSERVED && is_optional(feed));
}

static void *follow(void *context)
{
    struct dfg_feed *feed = context;
    struct defrag_error err;
    int64_t setbacks = 0;
    bool warned = false;

    while (dfg_cancel_urge(&feed->stop) == DFG_GO_ON) {
        int64_t began = dfg_clock_ms();
        enum dfg_answer answer = *feed->listing.version ? DFG_API_OK : list(feed, &err);

        if (answer == DFG_API_OK)
            answer = dfg_api_watch(&feed->api, &feed->listing, &err);
        if (answer != DFG_API_OK && answer != DFG_API_TROUBLE)
            *feed->listing.version = '\0';
        if (dfg_clock_ms() - began > LONGEST_PAUSE) {
            setbacks = 0;
            warned = false;
        }
        if (!warned && !is_fine(feed, answer) && answer != DFG_API_EXPIRED &&
            dfg_cancel_urge(&feed->stop) == DFG_GO_ON) {
            dfg_tell(&feed->options, DEFRAG_EVENT_WARNING, &err);
            warned = true;
        }
        if (setbacks++ > 0)
            dfg_pause(dfg_back_off(DFG_TICK_MS, setbacks, LONGEST_PAUSE), &feed->stop,
                      DFG_FINISH_UP);
    }
    return NULL;
}

enum defrag_code dfg_feed_open(struct dfg_feed *feed, const struct dfg_collection *of,
                               struct dfg_login *login, const struct defrag_options *options,
                               int bell, struct defrag_error *err)
{
    *feed = (struct dfg_feed){
        .options = *options,
        .stop = { .parent = options->cancel },
        .listing = { .ref = { of, options->all_namespaces ? NULL : options->namespace_name, NULL,
                              NULL },
                     .selector = of == &dfg_clusters ? NULL : options->selector,
                     .visit = post_change,
                     .context = feed },
        .bell = bell,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changes_end = &feed->changes,
    };
    feed->options.cancel = &feed->stop;
    dfg_api_init(&feed->api, login, &feed->options);

    enum dfg_answer answer = list(feed, err);
    if (!is_fine(feed, answer))
        return err->code;
    feed->lacked_crd = answer == DFG_API_UNSERVED;
    feed->watching = options->watch && pthread_create(&feed->thread, NULL, follow, feed) == 0;
    return feed->watching == options->watch ? DEFRAG_OK : dfg_fail_memory(err);
}

void dfg_feed_close(struct dfg_feed *feed)
{
    atomic_store(&feed->stop.requests, DFG_LEAVE_NOW);
    if (feed->watching)
        pthread_join(feed->thread, NULL);
    free_list(feed->changes);
    dfg_table_release(&feed->listed);
    dfg_table_release(&feed->table);
    dfg_api_release(&feed->api);
}

static void retire(struct dfg_object **gone, struct dfg_table *table, const struct dfg_ref *ref)
{
    struct dfg_object *object = dfg_table_take(table, ref);

    if (object) {
        object->next = *gone;
        *gone = object;
    }
}

/* What we wrote after the list was made is not in it, and stays. */
static void merge(struct dfg_object **gone, struct dfg_table *table, struct dfg_table *listed,
                  uint64_t version)
{
    for (size_t i = table->count; i-- > 0;)
        if (table->objects[i]->version <= version &&
            !dfg_table_find(listed, &table->objects[i]->ref))
            retire(gone, table, &table->objects[i]->ref);
    for (size_t i = 0; i < listed->count; i++)
        dfg_table_put(table, listed->objects[i]);
    free(listed->objects);
}

struct dfg_object *dfg_feed_take(struct dfg_feed *feed)
{
    struct dfg_object *gone = NULL;

    pthread_mutex_lock(&feed->mutex);
    if (feed->relisted)
        merge(&gone, &feed->table, &feed->listed, feed->listed_version);
    feed->listed = (struct dfg_table){ 0 };
    feed->relisted = false;
    struct dfg_object *change = take_changes(feed);
    pthread_mutex_unlock(&feed->mutex);

    for (struct dfg_object *next = NULL; change; change = next) {
        next = change->next;
        if (change->version == 0) {
            retire(&gone, &feed->table, &change->ref);
            dfg_object_free(change);
        } else {
            dfg_table_put(&feed->table, change);
        }
    }
    return gone;
}
