/* The threads and open files of a command that works on many clusters at once.
 *
 * Each task has a thread and a share of the sockets, and counts every one that it opens. A share
 * grows while there is plenty. If it cannot, the task is cancelled, and what it found is void: it
 * starts again once a larger share is free. So a cluster with many URLs holds up only itself. */
#ifndef DFG_UTIL_POOL_H
#define DFG_UTIL_POOL_H

#include "util/caller.h"

#include <stddef.h>

/* What a share starts with. A cluster of three needs no more. */
#define DFG_USUAL_SOCKETS 12

struct dfg_pool;
struct dfg_task;

struct dfg_pool_size {
    size_t threads, sockets;
};

/* How many more files the process may open, beyond those that it reserves. */
size_t dfg_spare_files(size_t reserved);
/* Divides files among a number of threads within these bounds. It may leave no socket. */
struct dfg_pool_size dfg_pool_size_for(size_t files, size_t fewest, size_t most);

/* Fails if there are too few sockets for any cluster. */
enum defrag_code dfg_pool_new(struct dfg_pool **out, size_t sockets, struct defrag_error *err);
/* Every task must be closed. Accepts NULL. */
void dfg_pool_free(struct dfg_pool *pool);
/* Returns true once a task is done or dfg_pool_wake() was called, or false after one tick. */
bool dfg_pool_wait(struct dfg_pool *pool);
/* Safe from any thread. */
void dfg_pool_wake(struct dfg_pool *pool);

/* Sets aside this many sockets, or the usual number for 0. Returns NULL if they are not free now.
 * The tasks of one tenant never hold more than they leave to others; tenant may be NULL. */
struct dfg_task *dfg_task_open(struct dfg_pool *pool, const char *tenant, size_t sockets);
/* Calls work on a new thread, or returns false. *caller is changed first, so that whatever is done
 * for it counts as the task's, and is cancelled with the task. */
bool dfg_task_start(struct dfg_task *task, struct dfg_caller *caller, void (*work)(void *context),
                    void *context);
bool dfg_task_is_done(const struct dfg_task *task);
/* Waits for the thread. What is still taken stays counted until it is given back. Accepts NULL. */
void dfg_task_close(struct dfg_task *task);

/* As socket(), for the task's thread. Close the result as usual. */
int dfg_task_socket(struct dfg_task *task, int domain, int type, int protocol);
/* For sockets that a library opens, from any thread. A NULL task has no limit. */
bool dfg_task_take(struct dfg_task *task, size_t sockets);
void dfg_task_give_back(struct dfg_task *task, size_t sockets);
/* Makes sure of this many more than it has ever needed, before work that should not be cut short.
 */
bool dfg_task_reserve(struct dfg_task *task, size_t sockets);

struct dfg_task_needs {
    size_t sockets; /* The most that it held. If it ran short, the share to start again with. */
    bool ran_short;
    bool hopeless; /* It did so with the largest share that there is. */
};

struct dfg_task_needs dfg_task_needs(struct dfg_task *task);

/* Says that the fault is ours, and how to mend it. */
enum defrag_code dfg_fail_files(struct defrag_error *err, enum defrag_code code);

#endif
