/* Looks host names up on threads that nobody waits for, and holds their transfers meanwhile. */
#include "http/resolver.h"

#include "http/fault.h"
#include "http/request.h"
#include "util/pool.h"
#include "util/system.h"
#include "util/text.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <netdb.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Resolves a host name on a thread that nobody waits for. libcurl joins its own resolver thread
 * when a transfer ends, so a silent name server would stop every other transfer too. */

struct dfg_lookup;
struct dfg_task;

struct dfg_addresses {
    int error;       /* From getaddrinfo(), or 0. */
    char list[1024]; /* Separated by commas, as CURLOPT_RESOLVE takes them. */
};

/* Runs getaddrinfo() on a detached thread. */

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

/* Wakes the multi handle when it ends. Returns NULL when out of memory, threads or the task's
 * sockets. task may be NULL. */
static struct dfg_lookup *lookup_start(const char *host, CURLM *wake, struct dfg_task *task)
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

static const char *lookup_host(const struct dfg_lookup *lookup)
{
    return lookup->host;
}

/* Returns NULL while the lookup runs. */
static const struct dfg_addresses *lookup_result(struct dfg_lookup *lookup)
{
    pthread_mutex_lock(&lookup->mutex);

    bool done = lookup->done;
    pthread_mutex_unlock(&lookup->mutex);
    return done ? &lookup->result : NULL;
}

/* Never waits. A lookup that still runs frees itself when it ends. */
static void lookup_free(struct dfg_lookup *lookup)
{
    pthread_mutex_lock(&lookup->mutex);
    lookup->wake = NULL;

    bool done = lookup->done;
    pthread_mutex_unlock(&lookup->mutex);
    if (done)
        destroy(lookup);
}

/* Pauses transfers while their host name is looked up, and restarts them. */

struct dfg_pending_name {
    struct dfg_pending_name *next;
    struct dfg_lookup *lookup;
};

/* libcurl answers for addresses and for localhost by itself. */
static bool needs_dns(const char *host)
{
    const char *dot = strrchr(host, '.');
    struct in_addr address;

    return *host && *host != '[' && inet_pton(AF_INET, host, &address) != 1 &&
           strcasecmp(dot ? dot + 1 : host, "localhost") != 0;
}

/* Not called while libcurl has a connection to reuse, or the addresses in its cache. */
static int on_resolve(void *state, void *reserved, void *context)
{
    struct dfg_job *job = context;

    (void)state, (void)reserved;
    job->needs_lookup = !job->addresses && needs_dns(job->dialled.host);
    return job->needs_lookup;
}

bool dfg_resolver_intercept(struct dfg_job *job)
{
    return DFG_SET(job, CURLOPT_RESOLVER_START_FUNCTION, on_resolve) &&
           DFG_SET(job, CURLOPT_RESOLVER_START_DATA, job);
}

static struct dfg_lookup *find_or_start_lookup(struct dfg_resolver *resolver,
                                               const struct dfg_job *job)
{
    struct dfg_pending_name *name = resolver->names;

    for (; name; name = name->next)
        if (strcmp(lookup_host(name->lookup), job->dialled.host) == 0)
            return name->lookup;
    name = calloc(1, sizeof(*name));
    if (!name || !(name->lookup = lookup_start(job->dialled.host, job->multi, resolver->task))) {
        free(name);
        return NULL;
    }
    name->next = resolver->names;
    resolver->names = name;
    return name->lookup;
}

void dfg_resolver_hold(struct dfg_resolver *resolver, struct dfg_job *job)
{
    struct dfg_job **last = &resolver->waiting;

    curl_multi_remove_handle(job->multi, job->easy);
    job->needs_lookup = false;
    job->error[0] = '\0';
    job->lookup = find_or_start_lookup(resolver, job);
    if (!job->lookup) {
        dfg_job_finish(job, CURLE_OUT_OF_MEMORY);
        return;
    }
    while (*last)
        last = &(*last)->next_waiting;
    *last = job;
}

static void restart(struct dfg_job *job, const struct dfg_addresses *found)
{
    char entry[sizeof(job->dialled.host) + sizeof(found->list) + 16];

    /* With the plus, the entry expires from libcurl's cache as one of its own would. */
    dfg_format(entry, sizeof(entry), "+%s:%d:%s", job->dialled.host, job->dialled.port,
               found->list);
    job->addresses = curl_slist_append(NULL, entry);
    if (!job->addresses || !DFG_SET(job, CURLOPT_RESOLVE, job->addresses) ||
        !dfg_job_set_timeouts(job) || curl_multi_add_handle(job->multi, job->easy) != CURLM_OK)
        dfg_job_finish(job, CURLE_OUT_OF_MEMORY);
}

static int64_t time_left(const struct dfg_job *job)
{
    int64_t limit = job->dial_timeout_ms < job->timeout_ms ? job->dial_timeout_ms : job->timeout_ms;

    return limit - (dfg_clock_ms() - job->started_ms);
}

/* Returns whether the job has stopped waiting. */
static bool advance_job(struct dfg_job *job)
{
    const struct dfg_addresses *found = lookup_result(job->lookup);

    if (found && !found->error)
        restart(job, found);
    else if (found)
        dfg_job_fail_lookup(job, gai_strerror(found->error));
    else if (time_left(job) <= 0)
        dfg_job_fail_lookup(job, NULL);
    else
        return false;
    return true;
}

static bool is_awaited(const struct dfg_resolver *resolver, const struct dfg_lookup *lookup)
{
    for (const struct dfg_job *job = resolver->waiting; job; job = job->next_waiting)
        if (job->lookup == lookup)
            return true;
    return false;
}

static void remove_name(struct dfg_pending_name **at)
{
    struct dfg_pending_name *name = *at;

    *at = name->next;
    lookup_free(name->lookup);
    free(name);
}

void dfg_resolver_advance(struct dfg_resolver *resolver)
{
    for (struct dfg_job **at = &resolver->waiting; *at;) {
        if (advance_job(*at))
            *at = (*at)->next_waiting;
        else
            at = &(*at)->next_waiting;
    }
    for (struct dfg_pending_name **at = &resolver->names; *at;) {
        if (lookup_result((*at)->lookup) && !is_awaited(resolver, (*at)->lookup))
            remove_name(at);
        else
            at = &(*at)->next;
    }
}

int64_t dfg_resolver_timeout(const struct dfg_resolver *resolver, int64_t timeout_ms)
{
    for (const struct dfg_job *job = resolver->waiting; job; job = job->next_waiting) {
        int64_t left = lookup_result(job->lookup) ? 0 : time_left(job);

        if (left < timeout_ms)
            timeout_ms = left;
    }
    return timeout_ms;
}

void dfg_resolver_forget(struct dfg_resolver *resolver, const struct dfg_job *job)
{
    struct dfg_job **at = &resolver->waiting;

    while (*at && *at != job)
        at = &(*at)->next_waiting;
    if (*at)
        *at = job->next_waiting;
}

void dfg_resolver_release(struct dfg_resolver *resolver)
{
    while (resolver->names)
        remove_name(&resolver->names);
}
