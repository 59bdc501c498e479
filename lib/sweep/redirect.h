/* What --drain asks of the kernel: to redirect a loopback port, and to list and close TCP sockets.
 * A function that returns an int gives 0 or an errno value. */
#ifndef DFG_SWEEP_REDIRECT_H
#define DFG_SWEEP_REDIRECT_H

#include <netinet/in.h>

#include <linux/inet_diag.h>
#include <stdbool.h>
#include <stdint.h>

/* 127.0.0.1 and ::1. */
enum dfg_loopback { DFG_IPV4, DFG_IPV6, DFG_LOOPBACKS };

struct dfg_socket_address {
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    };
    socklen_t size;
};

struct dfg_socket_address dfg_loopback_address(enum dfg_loopback loopback, int port);
int dfg_port_of(const struct dfg_socket_address *address);

/* An nftables table, which the kernel removes when the socket is closed. */
struct dfg_table {
    int socket;
    int port;
    char name[32];
};

/* It redirects nothing yet. Fails with EPERM without CAP_NET_ADMIN, and with EEXIST if the port has
 * a table. On failure there is nothing to close. */
int dfg_table_create(struct dfg_table *out, int port);
/* From now on, a new connection to the table's port leads to relay_port, unless it is our own. */
int dfg_table_redirect(const struct dfg_table *table, enum dfg_loopback loopback, int relay_port);
/* Ends that. The connections that were redirected go on working until the table is removed. */
int dfg_table_bypass(const struct dfg_table *table);

/* Who opened a socket, as far as the kernel tells it across PID namespaces. */
struct dfg_owner {
    uint64_t cgroup;
    uint32_t user;
};

struct dfg_tcp_socket {
    uint8_t family;
    struct inet_diag_sockid id;
    bool listening;
    bool at[DFG_LOOPBACKS]; /* The address that it listens on, or is connected to. */
    bool ours;              /* It belongs to some runner. */
    struct dfg_owner owner;
    uint64_t sent, received; /* In bytes. */
    int64_t quiet_ms;        /* Since data last passed either way. 0 while some is queued. */
};

/* Opens the netlink socket that the rest take. Returns -1, with errno set, on failure. */
int dfg_sockets_open(void);
/* Visits each socket that listens on the port or is connected to it, at loopback. */
int dfg_sockets_list(int diag, int port, void (*visit)(void *, const struct dfg_tcp_socket *),
                     void *context);
/* The socket of a connection whose own end is at from_port. */
int dfg_socket_find(struct dfg_tcp_socket *out, int diag, enum dfg_loopback loopback, int from_port,
                    int to_port);
int dfg_socket_refresh(struct dfg_tcp_socket *socket, int diag);
/* Its program gets ECONNABORTED, and the other end a reset. */
int dfg_socket_abort(const struct dfg_tcp_socket *socket, int diag);
/* Whether the kernel can do that at all. */
int dfg_sockets_can_abort(int diag);

#endif
