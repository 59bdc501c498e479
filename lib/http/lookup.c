/* Runs getaddrinfo() on a detached thread. */
#include "http/lookup.h"

#include "util/pool.h"
#include "util/text.h"
#include "util/thread.h"

#include <netdb.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* The C library keeps one open for each name server that it has tried. */
#define SOCKETS_PER_LOOKUP 3

struct dfg_lookup {
    char host[256];
    struct dfg_task *task;
    struct dfg_addresses result; /* The thread's until done. */
    pthread_mutex_t mutex;       /* Guards the rest. */
    CURLM *wake;                 /* NULL once the owner has left. */
    bool done;
};

static void destroy(struct dfg_lookup *lookup)
{
    pthread_mutex_destroy(&lookup->mutex);
    free(lookup);
}

static void add_address(struct dfg_addresses *out, const struct addrinfo *address)
{
    char text[INET6_ADDRSTRLEN];
    bool bracketed = address->ai_family == AF_INET6;

    /* CURLOPT_RESOLVE takes no zone, and refuses the whole list for one bad entry. */
    if (getnameinfo(address->ai_addr, address->ai_addrlen, text, sizeof(text), NULL, 0,
                    NI_NUMERICHOST) != 0 ||
        strchr(text, '%') || strlen(out->list) + strlen(text) + sizeof(",[]") > sizeof(out->list))
        return;
    dfg_append(out->list, sizeof(out->list), "%s%s%s%s", out->list[0] ? "," : "",
               bracketed ? "[" : "", text, bracketed ? "]" : "");
}

static void resolve(struct dfg_addresses *out, const char *host)
{
    const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
    struct addrinfo *found = NULL;

    out->error = getaddrinfo(host, NULL, &hints, &found);
    if (out->error)
        return;
    for (const struct addrinfo *address = found; address; address = address->ai_next)
        add_address(out, address);
    freeaddrinfo(found);
    if (!out->list[0])
        out->error = EAI_NONAME;
}

static void *run_lookup(void *context)
{
    struct dfg_lookup *lookup = context;

    resolve(&lookup->result, lookup->host);
    dfg_task_give_back(lookup->task, SOCKETS_PER_LOOKUP);
    pthread_mutex_lock(&lookup->mutex);
    lookup->done = true;

    bool abandoned = !lookup->wake;
    if (!abandoned)
        curl_multi_wakeup(lookup->wake);
    pthread_mutex_unlock(&lookup->mutex);
    if (abandoned)
        destroy(lookup);
    return NULL;
}

struct dfg_lookup *dfg_lookup_start(const char *host, CURLM *wake, struct dfg_task *task)
{
    struct dfg_lookup *lookup = calloc(1, sizeof(*lookup));

    if (!lookup || !dfg_task_take(task, SOCKETS_PER_LOOKUP)) {
        free(lookup);
        return NULL;
    }
    lookup->task = task;
    dfg_format(lookup->host, sizeof(lookup->host), "%s", host);
    lookup->wake = wake;
    pthread_mutex_init(&lookup->mutex, NULL);
    if (dfg_start_detached(run_lookup, lookup))
        return lookup;
    dfg_task_give_back(task, SOCKETS_PER_LOOKUP);
    destroy(lookup);
    return NULL;
}

const char *dfg_lookup_host(const struct dfg_lookup *lookup)
{
    return lookup->host;
}

const struct dfg_addresses *dfg_lookup_result(struct dfg_lookup *lookup)
{
    pthread_mutex_lock(&lookup->mutex);

    bool done = lookup->done;
    pthread_mutex_unlock(&lookup->mutex);
    return done ? &lookup->result : NULL;
}

void dfg_lookup_free(struct dfg_lookup *lookup)
{
    pthread_mutex_lock(&lookup->mutex);
    lookup->wake = NULL;

    bool done = lookup->done;
    pthread_mutex_unlock(&lookup->mutex);
    if (done)
        destroy(lookup);
}
