/* A TCP relay on loopback, with a thread of its own, so that no wait of the sweep holds it up. */
#ifndef DFG_SWEEP_RELAY_H
#define DFG_SWEEP_RELAY_H

#include "core/cluster.h"
#include "sweep/redirect.h"

struct dfg_relay_plan {
    bool listens[DFG_LOOPBACKS];
    int member_port;
    struct dfg_socket_address peers[DFG_MAX_MEMBERS]; /* The best first. */
    size_t peer_count;
    /* Says, on the relay's thread, whether a connection leads to a peer. If not, or if no peer
     * answers, it leads to the member. */
    bool (*goes_to_peer)(void *context, enum dfg_loopback loopback, int from_port);
    void *context;
    int lowest_descriptor; /* For the clients' connections. */
};

struct dfg_relay;

/* Returns NULL, with errno set, on failure. */
struct dfg_relay *dfg_relay_start(const struct dfg_relay_plan *plan);
int dfg_relay_port(const struct dfg_relay *relay, enum dfg_loopback loopback);
/* Closes every connection. Accepts NULL. */
void dfg_relay_free(struct dfg_relay *relay);

/* Each connection takes two descriptors. */
#define DFG_MAX_RELAYED 2048

#endif
