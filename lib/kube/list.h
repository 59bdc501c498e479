/* Listing and watching a collection. */
#ifndef DFG_KUBE_LIST_H
#define DFG_KUBE_LIST_H

#include "kube/api.h"

/* The object that visit gets is valid only during that call. */
struct dfg_listing {
    struct dfg_ref ref;   /* A list may name one object, by a valid name. */
    const char *selector; /* May be NULL. */
    bool (*visit)(void *context, const cJSON *object, bool deleted); /* False: out of memory. */
    void *context;
    char version[64]; /* The resourceVersion that has been reached. */
};

/* Visits every object, page by page. A list that has to start again visits some twice. */
enum dfg_answer dfg_api_list(struct dfg_api *api, struct dfg_listing *listing,
                             struct defrag_error *err);
/* Visits changes until the server ends the watch, which it does after a minute. */
enum dfg_answer dfg_api_watch(struct dfg_api *api, struct dfg_listing *listing,
                              struct defrag_error *err);

#endif
