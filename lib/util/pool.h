/* The open files of a command that works on many clusters at once.
 *
 * Each piece of work has a share of the sockets, and counts every one that it opens. A share grows
 * while there is plenty. If it cannot, its work is asked to stop, and what that found is void: it
 * starts again once a larger share is free. So a cluster with many URLs holds up only itself. */
#ifndef DFG_POOL_H
#define DFG_POOL_H

#include "util/cancel.h"

#include <stddef.h>

/* What a share starts with. A cluster of three needs no more. */
#define DFG_USUAL_SOCKETS 12

struct dfg_pool;
struct dfg_share;

struct dfg_pool_size {
    size_t workers, sockets;
};

/* How many more files the process may open. */
size_t dfg_spare_files(void);
/* Divides files among a number of workers within these bounds. It may leave no socket. */
struct dfg_pool_size dfg_pool_size_for(size_t files, size_t fewest, size_t most);

/* Returns NULL when out of memory. All of these are safe from any thread. */
struct dfg_pool *dfg_pool_new(size_t sockets);
/* Every share must be closed. Accepts NULL. */
void dfg_pool_free(struct dfg_pool *pool);

/* Sets aside this many sockets, or the usual number for 0. Returns NULL if they are not free now.
 * The shares of one tenant never hold more than they leave to others; tenant may be NULL. stop gets
 * a request if the share runs short. */
struct dfg_share *dfg_share_open(struct dfg_pool *pool, const char *tenant, size_t sockets,
                                 struct defrag_cancel *stop);
/* What is still taken stays counted until it is given back. Accepts NULL. */
void dfg_share_close(struct dfg_share *share);

/* For these three, a NULL share has no limit. */
bool dfg_share_take(struct dfg_share *share, size_t sockets);
void dfg_share_give_back(struct dfg_share *share, size_t sockets);
/* The system refused a socket that the share had granted. */
void dfg_share_run_short(struct dfg_share *share);

bool dfg_share_ran_short(struct dfg_share *share);
/* The size with which to start again after running short, or 0 if no share can be larger. */
size_t dfg_share_next_size(struct dfg_share *share);

/* Says that the fault is ours, and how to mend it. */
enum defrag_code dfg_fail_files(struct defrag_error *err, enum defrag_code code);

#endif
