/* Lists a collection page by page, and watches it for changes. */
#include "kube/list.h"

#include "kube/api.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A page is held whole, as text and as a tree, so its size sets the peak of our memory. */
#define PAGE_SIZE 250
#define MAX_RESTARTS 3
#define PAGE_TIMEOUT_MS (30 * DFG_SECOND)
/* A short watch costs one request, and bounds how long a dead connection goes unnoticed. */
#define WATCH_SECONDS 60

/* Returns "start&key=value&labelSelector=...", or NULL when out of memory. */
static char *query_of(const char *start, const char *key, const char *value, const char *selector)
{
    char *position = dfg_http_escape(value), *labels = dfg_http_escape(selector ? selector : "");
    char *query = NULL;

    if (!position || !labels ||
        asprintf(&query, "%s&%s=%s&labelSelector=%s", start, key, position, labels) < 0)
        query = NULL;
    free(position);
    free(labels);
    return query;
}

static enum dfg_answer out_of_memory(struct defrag_error *err)
{
    dfg_fail_memory(err);
    return DFG_API_TROUBLE;
}

static void note_version(struct dfg_listing *listing, const cJSON *object)
{
    snprintf(listing->version, sizeof(listing->version), "%s",
             dfg_get_string(object, "metadata.resourceVersion"));
}

/* Moves *token on to the next page, or to NULL after the last. */
static enum dfg_answer read_page(char **token, struct dfg_api *api, struct dfg_listing *listing,
                                 int size, struct defrag_error *err)
{
    struct dfg_request request = { "GET", "list", listing->ref, .timeout_ms = PAGE_TIMEOUT_MS };
    cJSON *page = NULL;
    char limit[320];

    dfg_format(limit, sizeof(limit), "limit=%d", size);
    if (listing->ref.name)
        dfg_append(limit, sizeof(limit), "&fieldSelector=metadata.name%%3D%s", listing->ref.name);
    request.ref.name = NULL;
    char *query = query_of(limit, "continue", *token ? *token : "", listing->selector);
    request.query = query;
    enum dfg_answer answer =
        query ? dfg_request_send(&page, api, &request, err) : out_of_memory(err);
    free(query);
    if (answer != DFG_API_OK)
        return answer;

    const cJSON *items = dfg_get(page, "items"), *item = NULL;
    const char *next = dfg_get_string(page, "metadata.continue");
    if (!dfg_get(page, "metadata") || (*token && strcmp(*token, next) == 0))
        answer = dfg_request_fail(&request, DFG_API_REFUSED, "the reply is not a list", err);
    cJSON_ArrayForEach (item, items)
        if (!listing->visit(listing->context, item, false))
            answer = out_of_memory(err);
    note_version(listing, page);
    free(*token);
    *token = NULL;
    if (*next && !(*token = strdup(next)))
        answer = out_of_memory(err);
    cJSON_Delete(page);
    return answer;
}

enum dfg_answer dfg_api_list(struct dfg_api *api, struct dfg_listing *listing,
                             struct defrag_error *err)
{
    char *token = NULL;

    for (int size = PAGE_SIZE, restarts = 0;;) {
        enum dfg_answer answer = read_page(&token, api, listing, size, err);

        if (answer == DFG_API_TOO_BIG && size > 1) {
            size = (size + 3) / 4;
        } else if (answer == DFG_API_EXPIRED && restarts++ < MAX_RESTARTS) {
            free(token);
            token = NULL;
        } else if (answer != DFG_API_OK || !token) {
            free(token);
            return answer;
        }
    }
}

struct watch {
    struct dfg_request request;
    struct dfg_listing *listing;
};

static enum dfg_answer take_event(struct watch *watch, const cJSON *event, struct defrag_error *err)
{
    const cJSON *object = dfg_get(event, "object");
    struct dfg_listing *listing = watch->listing;

    if (!object)
        return dfg_request_fail(&watch->request, DFG_API_EXPIRED, "an event is malformed", err);
    if (dfg_has_string(event, "type", "ERROR"))
        return dfg_reply_explain(&watch->request, (long)dfg_get_integer(object, "code"), object,
                                 err);
    if (!dfg_has_string(event, "type", "BOOKMARK") &&
        !listing->visit(listing->context, object, dfg_has_string(event, "type", "DELETED")))
        return out_of_memory(err);
    note_version(listing, object);
    return DFG_API_OK;
}

static enum dfg_answer take_lines(void *context, struct dfg_transfer *transfer,
                                  struct defrag_error *err)
{
    struct watch *watch = context;
    const char *line = transfer->body, *end = NULL;
    enum dfg_answer answer = DFG_API_OK;

    for (; answer == DFG_API_OK && (end = strchr(line, '\n')); line = end + 1) {
        size_t size = (size_t)(end - line);
        cJSON *event = dfg_reply_parse(line, size);

        /* Watching again would bring the same event, so the caller has to list again. */
        if (!event && dfg_reply_is_too_big(line, size))
            answer = dfg_reply_refuse_size(&watch->request, DFG_API_EXPIRED, err);
        else
            answer = take_event(watch, event, err);
        cJSON_Delete(event);
    }
    dfg_transfer_consume(transfer, (size_t)(line - transfer->body));
    return answer;
}

enum dfg_answer dfg_api_watch(struct dfg_api *api, struct dfg_listing *listing,
                              struct defrag_error *err)
{
    char start[80];

    snprintf(start, sizeof(start), "watch=true&allowWatchBookmarks=true&timeoutSeconds=%d",
             WATCH_SECONDS);

    char *query = query_of(start, "resourceVersion", listing->version, listing->selector);
    struct watch watch = {
        { "GET", "watch", listing->ref, .query = query,
          .timeout_ms = WATCH_SECONDS * DFG_SECOND + api->timeout_ms, .stream = take_lines,
          .context = &watch },
        listing,
    };
    enum dfg_answer answer =
        query ? dfg_request_send(NULL, api, &watch.request, err) : out_of_memory(err);
    free(query);
    return answer;
}
