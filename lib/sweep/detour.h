/* How --drain reaches the world: a way round the local member, for its clients on loopback.
 * detour.c builds it in the kernel, and the simulation has its own. */
#ifndef DFG_SWEEP_DETOUR_H
#define DFG_SWEEP_DETOUR_H

#include "core/cluster.h"
#include "etcd/connection.h"

struct dfg_detour_ends {
    const struct dfg_member *member;
    const struct dfg_member *peers[DFG_MAX_MEMBERS]; /* Healthy, and the best first. */
    size_t peer_count;
    const struct dfg_connection *connection;
    int64_t dial_timeout;
};

struct dfg_detour {
    /* Checks that it can work, and drops the peers that do not fit. No client notices.
     * Close the detour whatever the result. */
    bool (*open)(struct dfg_detour *detour, struct dfg_detour_ends *ends, struct defrag_error *why);
    /* Leads new connections to the peers, or to the member again. Sets `left`. */
    bool (*turn)(struct dfg_detour *detour, bool to_peers, struct defrag_error *why);
    /* Closes some old connections that have been idle for this long, or with 0 all of them, so
     * that their clients dial again. Lowers `left`. */
    void (*move)(struct dfg_detour *detour, int64_t idle_ms);
    /* Removes it at once, as our death would. It can then be opened again. */
    void (*close)(struct dfg_detour *detour);

    size_t left; /* The connections that still lead the old way. */
    void *context;
};

extern const struct dfg_detour dfg_kernel_detour;

#endif
