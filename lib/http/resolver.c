/* Pauses transfers while their host name is looked up, and restarts them. */
#include "http/resolver.h"

#include "http/fault.h"
#include "http/lookup.h"
#include "http/request.h"
#include "util/clock.h"
#include "util/text.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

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
        if (strcmp(dfg_lookup_host(name->lookup), job->dialled.host) == 0)
            return name->lookup;
    name = calloc(1, sizeof(*name));
    if (!name ||
        !(name->lookup = dfg_lookup_start(job->dialled.host, job->multi, resolver->task))) {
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
    const struct dfg_addresses *found = dfg_lookup_result(job->lookup);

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
    dfg_lookup_free(name->lookup);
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
        if (dfg_lookup_result((*at)->lookup) && !is_awaited(resolver, (*at)->lookup))
            remove_name(at);
        else
            at = &(*at)->next;
    }
}

int64_t dfg_resolver_timeout(const struct dfg_resolver *resolver, int64_t timeout_ms)
{
    for (const struct dfg_job *job = resolver->waiting; job; job = job->next_waiting) {
        int64_t left = dfg_lookup_result(job->lookup) ? 0 : time_left(job);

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
