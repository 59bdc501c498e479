/* What each Kubernetes distribution does with its etcd: ports, folders and peculiarities. */
#ifndef DFG_PRESET_TABLE_H
#define DFG_PRESET_TABLE_H

#include <stddef.h>

#define DFG_MAX_LOCAL_URLS 2
#define DFG_MAX_LAYOUTS 4

/* Where a node's own member listens. */
struct dfg_local_urls {
    const char *client;
    const char *metrics; /* For releases whose client port serves only gRPC. May be NULL. */
};

/* Where the client certificate lies. A '*' stands for a node's name. */
struct dfg_certificate_layout {
    const char *folder, *ca, *cert, *key;
};

/* Unused entries of the two lists are zero. Everything after them is optional. */
struct dfg_distribution {
    const char *name;
    struct dfg_local_urls urls[DFG_MAX_LOCAL_URLS];
    struct dfg_certificate_layout layouts[DFG_MAX_LAYOUTS]; /* Tried in this order. */
    const char *data_dir;
    int metrics_port; /* Where every member serves /metrics over TLS, at its advertised address. */

    /* Where the members advertise names that the node cannot resolve: the port at which they reach
     * each other, and a name that every member's certificate has. */
    int peer_port;
    const char *server_name;

    /* Sentences for the operator. */
    const char *note;                  /* Whenever the preset is used. */
    const char *if_unreadable;         /* We may not read the certificates. */
    const char *if_nothing_answers;    /* At the local URLs. */
    const char *if_member_unreachable; /* Another member. */
};

extern const struct dfg_distribution dfg_distributions[];
extern const size_t dfg_distribution_count;

#endif
