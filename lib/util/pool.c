/* Shares out the limit on open files, and counts the sockets of each share. */
#include "util/pool.h"

#include "util/error.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* More than every worker could use, and few enough to count at once. */
#define MAX_FILES 16384
/* Two libcurl handles with a pair of sockets each, the API server, and one file that is read. */
#define FILES_PER_WORKER 6
/* Above the usual share, so that some can grow while every worker is busy. */
#define SOCKETS_PER_WORKER 16

struct dfg_share {
    struct dfg_pool *pool;
    struct dfg_share *next;
    char tenant[64];            /* Empty for none. */
    struct defrag_cancel *stop; /* NULL once it is closed. */
    size_t size, taken, refused;
};

/* The lookup of a host name can outlive the command, so the last share frees the pool. */
struct dfg_pool {
    pthread_mutex_t mutex; /* Guards the shares too. */
    size_t sockets;
    struct dfg_share *shares;
    bool abandoned;
};

static struct rlimit limit_on_files(void)
{
    struct rlimit limit = { 0 };

    getrlimit(RLIMIT_NOFILE, &limit);
    return limit;
}

size_t dfg_spare_files(void)
{
    rlim_t limit = limit_on_files().rlim_cur;
    size_t spare = 0;

    for (int fd = 0; (rlim_t)fd < limit && fd < MAX_FILES; fd++)
        spare += fcntl(fd, F_GETFD) < 0;
    return spare;
}

struct dfg_pool_size dfg_pool_size_for(size_t files, size_t fewest, size_t most)
{
    size_t fit = files / (FILES_PER_WORKER + SOCKETS_PER_WORKER);
    size_t workers = fit < fewest ? fewest : fit < most ? fit : most;
    size_t own = workers * FILES_PER_WORKER;

    return (struct dfg_pool_size){ workers, files > own ? files - own : 0 };
}

struct dfg_pool *dfg_pool_new(size_t sockets)
{
    struct dfg_pool *pool = malloc(sizeof(*pool));

    if (pool)
        *pool = (struct dfg_pool){ .mutex = PTHREAD_MUTEX_INITIALIZER, .sockets = sockets };
    return pool;
}

static void unlock_or_free(struct dfg_pool *pool)
{
    bool unused = pool->abandoned && !pool->shares;

    pthread_mutex_unlock(&pool->mutex);
    if (unused)
        free(pool);
}

void dfg_pool_free(struct dfg_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->mutex);
    pool->abandoned = true;
    unlock_or_free(pool);
}

static size_t largest_size(const struct dfg_share *share)
{
    return *share->tenant ? share->pool->sockets / 2 : share->pool->sockets;
}

/* As much must stay free as the tenant holds. Only its first usual share may take the last. */
static bool may_have(const struct dfg_share *share, size_t size)
{
    size_t others = 0, own = 0;

    for (const struct dfg_share *each = share->pool->shares; each; each = each->next) {
        if (each == share)
            continue;
        others += each->size;
        if (*share->tenant && strcmp(each->tenant, share->tenant) == 0)
            own += each->size;
    }
    if (others == 0)
        return size <= largest_size(share);

    size_t to_leave = own == 0 && size <= DFG_USUAL_SOCKETS ? 0 : own + size;
    return others + size + to_leave <= share->pool->sockets;
}

struct dfg_share *dfg_share_open(struct dfg_pool *pool, const char *tenant, size_t sockets,
                                 struct defrag_cancel *stop)
{
    struct dfg_share wanted = { .pool = pool, .stop = stop }, *share = NULL;

    dfg_format(wanted.tenant, sizeof(wanted.tenant), "%s", tenant ? tenant : "");
    wanted.size = sockets ? sockets : DFG_USUAL_SOCKETS;
    if (wanted.size > largest_size(&wanted))
        wanted.size = largest_size(&wanted);
    pthread_mutex_lock(&pool->mutex);
    if (may_have(&wanted, wanted.size) && (share = malloc(sizeof(*share)))) {
        wanted.next = pool->shares;
        *share = wanted;
        pool->shares = share;
    }
    pthread_mutex_unlock(&pool->mutex);
    return share;
}

/* A closed share holds only what is still taken, and goes with the last of that. */
static void settle(struct dfg_share *share)
{
    struct dfg_share **at = &share->pool->shares;

    if (share->stop || (share->size = share->taken) > 0)
        return;
    while (*at != share)
        at = &(*at)->next;
    *at = share->next;
    free(share);
}

void dfg_share_close(struct dfg_share *share)
{
    if (!share)
        return;

    struct dfg_pool *pool = share->pool;
    pthread_mutex_lock(&pool->mutex);
    share->stop = NULL;
    settle(share);
    unlock_or_free(pool);
}

/* A second request would also abandon the member in flight. */
static void refuse(struct dfg_share *share, size_t sockets)
{
    if (share->refused == 0)
        defrag_cancel_request(share->stop);
    share->refused += sockets;
}

bool dfg_share_take(struct dfg_share *share, size_t sockets)
{
    if (!share)
        return true;
    pthread_mutex_lock(&share->pool->mutex);

    size_t needed = share->taken + sockets;
    if (needed > share->size && may_have(share, needed))
        share->size = needed;

    bool granted = needed <= share->size;
    if (granted)
        share->taken = needed;
    else
        refuse(share, sockets);
    pthread_mutex_unlock(&share->pool->mutex);
    return granted;
}

void dfg_share_give_back(struct dfg_share *share, size_t sockets)
{
    if (!share)
        return;

    struct dfg_pool *pool = share->pool;
    pthread_mutex_lock(&pool->mutex);
    share->taken -= sockets;
    settle(share);
    unlock_or_free(pool);
}

void dfg_share_run_short(struct dfg_share *share)
{
    if (!share)
        return;
    pthread_mutex_lock(&share->pool->mutex);
    refuse(share, 1);
    pthread_mutex_unlock(&share->pool->mutex);
}

bool dfg_share_ran_short(struct dfg_share *share)
{
    pthread_mutex_lock(&share->pool->mutex);

    bool ran_short = share->refused > 0;
    pthread_mutex_unlock(&share->pool->mutex);
    return ran_short;
}

size_t dfg_share_next_size(struct dfg_share *share)
{
    pthread_mutex_lock(&share->pool->mutex);

    size_t size = share->size, largest = largest_size(share);
    size_t next = size + (share->refused > size / 2 ? share->refused : size / 2);
    pthread_mutex_unlock(&share->pool->mutex);
    return size >= largest ? 0 : next < largest ? next : largest;
}

enum defrag_code dfg_fail_files(struct defrag_error *err, enum defrag_code code)
{
    dfg_fail(err, code,
             "etcd-defrag's limit of %llu open files leaves too few for the connections it needs",
             (unsigned long long)limit_on_files().rlim_cur);
    return dfg_hint(err, "Raise the limit, as with `ulimit -n`, or list fewer endpoints.");
}
