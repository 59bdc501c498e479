/* Shares out the limit on open files among tasks, runs them, and counts their sockets. */
#include "util/pool.h"

#include "util/system.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* More than every thread could use, and few enough to count at once. */
#define MAX_FILES 16384
/* Two libcurl handles with a pair of sockets each, the API server, and one file that is read. */
#define FILES_PER_THREAD 6
/* Above the usual share, so that some can grow while every thread is busy. */
#define SOCKETS_PER_THREAD 16

struct open_socket {
    struct open_socket *next;
    int fd;
    uint64_t inode;
};

struct dfg_task {
    struct dfg_pool *pool;
    struct dfg_task *next;
    char tenant[64]; /* Empty for none. */
    size_t share, taken, peak, refused;
    bool closed;

    struct defrag_cancel stop;
    struct open_socket *sockets; /* The thread's, while it runs. */
    void (*work)(void *context); /* NULL without a thread. */
    void *context;
    pthread_t thread;
    atomic_bool done;
};

/* The lookup of a host name can outlive the command, so the last task frees the pool. */
struct dfg_pool {
    pthread_mutex_t mutex; /* Guards the list of tasks, and their counts. */
    size_t sockets;
    struct dfg_task *tasks;
    int wake_fd;
    bool abandoned;
};

static rlim_t limit_on_files(void)
{
    struct rlimit limit = { 0 };

    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

size_t dfg_spare_files(size_t reserved)
{
    rlim_t limit = limit_on_files();
    size_t spare = 0;

    for (int fd = 0; (rlim_t)fd < limit && fd < MAX_FILES; fd++)
        spare += fcntl(fd, F_GETFD) < 0;
    return spare > reserved ? spare - reserved : 0;
}

enum defrag_code dfg_fail_files(struct defrag_error *err, enum defrag_code code)
{
    dfg_fail(err, code,
             "etcd-defrag's limit of %llu open files leaves too few for the connections it needs",
             (unsigned long long)limit_on_files());
    return dfg_hint(err, "Raise the limit, as with `ulimit -n`, or list fewer endpoints.");
}

struct dfg_pool_size dfg_pool_size_for(size_t files, size_t fewest, size_t most)
{
    size_t fit = files / (FILES_PER_THREAD + SOCKETS_PER_THREAD);
    size_t threads = fit < fewest ? fewest : fit < most ? fit : most;
    size_t own = threads * FILES_PER_THREAD + 1; /* With the pool's eventfd. */

    return (struct dfg_pool_size){ threads, files > own ? files - own : 0 };
}

enum defrag_code dfg_pool_new(struct dfg_pool **out, size_t sockets, struct defrag_error *err)
{
    int wake_fd = sockets < DFG_USUAL_SOCKETS ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    *out = NULL;
    if (wake_fd < 0)
        return dfg_fail_files(err, DEFRAG_EFAILED);
    if (!(*out = malloc(sizeof(**out)))) {
        close(wake_fd);
        return dfg_fail_memory(err);
    }
    **out = (struct dfg_pool){ PTHREAD_MUTEX_INITIALIZER, .sockets = sockets, .wake_fd = wake_fd };
    return DEFRAG_OK;
}

static void unlock_or_free(struct dfg_pool *pool)
{
    bool unused = pool->abandoned && !pool->tasks;

    pthread_mutex_unlock(&pool->mutex);
    if (unused)
        free(pool);
}

void dfg_pool_free(struct dfg_pool *pool)
{
    if (!pool)
        return;
    close(pool->wake_fd);
    pthread_mutex_lock(&pool->mutex);
    pool->abandoned = true;
    unlock_or_free(pool);
}

bool dfg_pool_wait(struct dfg_pool *pool)
{
    eventfd_t count = 0;

    poll(&(struct pollfd){ pool->wake_fd, POLLIN, 0 }, 1, DFG_TICK_MS);
    return eventfd_read(pool->wake_fd, &count) == 0;
}

void dfg_pool_wake(struct dfg_pool *pool)
{
    eventfd_write(pool->wake_fd, 1);
}

static size_t largest_share(const struct dfg_task *task)
{
    return *task->tenant ? task->pool->sockets / 2 : task->pool->sockets;
}

/* As much must stay free as the tenant holds. Only its first usual share may take the last. */
static bool may_have(const struct dfg_task *task, size_t share)
{
    size_t others = 0, own = 0;

    for (const struct dfg_task *each = task->pool->tasks; each; each = each->next) {
        if (each == task)
            continue;
        others += each->share;
        if (*task->tenant && strcmp(each->tenant, task->tenant) == 0)
            own += each->share;
    }
    if (others == 0)
        return share <= largest_share(task);

    size_t to_leave = own == 0 && share <= DFG_USUAL_SOCKETS ? 0 : own + share;
    return others + share + to_leave <= task->pool->sockets;
}

struct dfg_task *dfg_task_open(struct dfg_pool *pool, const char *tenant, size_t sockets)
{
    struct dfg_task wanted = { .pool = pool, .share = sockets ? sockets : DFG_USUAL_SOCKETS };
    struct dfg_task *task = NULL;

    dfg_format(wanted.tenant, sizeof(wanted.tenant), "%s", tenant ? tenant : "");
    if (wanted.share > largest_share(&wanted))
        wanted.share = largest_share(&wanted);
    pthread_mutex_lock(&pool->mutex);
    if (may_have(&wanted, wanted.share) && (task = malloc(sizeof(*task)))) {
        wanted.next = pool->tasks;
        *task = wanted;
        pool->tasks = task;
    }
    pthread_mutex_unlock(&pool->mutex);
    return task;
}

static void *run_task(void *context)
{
    struct dfg_task *task = context;

    task->work(task->context);
    atomic_store(&task->done, true);
    dfg_pool_wake(task->pool);
    return NULL;
}

bool dfg_task_start(struct dfg_task *task, struct dfg_caller *caller, void (*work)(void *context),
                    void *context)
{
    task->stop.parent = caller->cancel;
    caller->cancel = &task->stop;
    caller->task = task;
    task->work = work;
    task->context = context;
    if (!dfg_start_thread(&task->thread, run_task, task))
        task->work = NULL;
    return task->work != NULL;
}

bool dfg_task_is_done(const struct dfg_task *task)
{
    return atomic_load(&task->done);
}

/* A closed task holds only what is still taken, and goes with the last of that. */
static void settle(struct dfg_task *task)
{
    struct dfg_task **at = &task->pool->tasks;

    if (!task->closed || (task->share = task->taken) > 0)
        return;
    while (*at != task)
        at = &(*at)->next;
    *at = task->next;
    free(task);
}

void dfg_task_give_back(struct dfg_task *task, size_t sockets)
{
    if (!task)
        return;

    struct dfg_pool *pool = task->pool;
    pthread_mutex_lock(&pool->mutex);
    task->taken -= sockets;
    settle(task);
    unlock_or_free(pool);
}

/* Returns 0 for a descriptor that is closed. It may be another thread's by now, which the inode
 * shows. ThreadSanitizer would take fstat() of that for a race. */
static uint64_t inode_of(int fd)
{
    struct statx status;

    return statx(fd, "", AT_EMPTY_PATH, STATX_INO, &status) == 0 ? status.stx_ino : 0;
}

/* libcurl 7.88 closes some sockets without its callback, so we ask the kernel. */
static size_t forget_closed_sockets(struct dfg_task *task, bool all)
{
    size_t count = 0;

    for (struct open_socket **at = &task->sockets; *at;) {
        struct open_socket *each = *at;

        if (!all && inode_of(each->fd) == each->inode) {
            at = &each->next;
            continue;
        }
        *at = each->next;
        free(each);
        count++;
    }
    return count;
}

void dfg_task_close(struct dfg_task *task)
{
    if (!task)
        return;
    if (task->work)
        pthread_join(task->thread, NULL);

    struct dfg_pool *pool = task->pool;
    pthread_mutex_lock(&pool->mutex);
    task->taken -= forget_closed_sockets(task, true);
    task->closed = true;
    settle(task);
    unlock_or_free(pool);
}

/* A second request would also abandon the member in flight. */
static void refuse(struct dfg_task *task, size_t sockets)
{
    if (task->refused == 0)
        defrag_cancel_request(&task->stop);
    task->refused += sockets;
}

/* Grows the share, or else refuses the sockets. The caller holds the mutex. */
static bool find_room(struct dfg_task *task, size_t held, size_t sockets)
{
    if (held + sockets > task->share && may_have(task, held + sockets))
        task->share = held + sockets;
    if (held + sockets > task->share)
        refuse(task, sockets);
    return held + sockets <= task->share;
}

bool dfg_task_take(struct dfg_task *task, size_t sockets)
{
    if (!task)
        return true;
    pthread_mutex_lock(&task->pool->mutex);

    bool granted = find_room(task, task->taken, sockets);
    if (granted && (task->taken += sockets) > task->peak)
        task->peak = task->taken;
    pthread_mutex_unlock(&task->pool->mutex);
    return granted;
}

bool dfg_task_reserve(struct dfg_task *task, size_t sockets)
{
    pthread_mutex_lock(&task->pool->mutex);

    bool granted = find_room(task, task->peak, sockets);
    pthread_mutex_unlock(&task->pool->mutex);
    return granted;
}

int dfg_task_socket(struct dfg_task *task, int domain, int type, int protocol)
{
    size_t closed = forget_closed_sockets(task, false);

    pthread_mutex_lock(&task->pool->mutex);
    task->taken -= closed;
    pthread_mutex_unlock(&task->pool->mutex);
    if (!dfg_task_take(task, 1))
        return -1;

    struct open_socket *entry = malloc(sizeof(*entry));
    int fd = entry ? socket(domain, type | SOCK_CLOEXEC, protocol) : -1;
    if (fd >= 0) {
        *entry = (struct open_socket){ task->sockets, fd, inode_of(fd) };
        task->sockets = entry;
        return fd;
    }

    /* The program around the library may have used up what we counted on. */
    bool out_of_files = errno == EMFILE || errno == ENFILE;
    free(entry);
    pthread_mutex_lock(&task->pool->mutex);
    task->taken--;
    if (out_of_files)
        refuse(task, 1);
    pthread_mutex_unlock(&task->pool->mutex);
    return -1;
}

struct dfg_task_needs dfg_task_needs(struct dfg_task *task)
{
    pthread_mutex_lock(&task->pool->mutex);

    size_t share = task->share, refused = task->refused, largest = largest_share(task);
    size_t larger = share + (refused > share / 2 ? refused : share / 2);
    struct dfg_task_needs needs = { refused ? larger : task->peak, refused > 0,
                                    refused > 0 && share >= largest };
    pthread_mutex_unlock(&task->pool->mutex);
    return needs;
}
