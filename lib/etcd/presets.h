/* The distributions that --preset knows. */
#ifndef DFG_ETCD_PRESETS_H
#define DFG_ETCD_PRESETS_H

#include "defrag.h"

#include <limits.h>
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

/* Finds the other members' addresses in this node's TCP connections, where their names do not
 * resolve. An address is only a candidate, until TLS and the member's ID have confirmed it. */

/* Appends ",https://ADDRESS:client_port" to the list for each address to which this machine has a
 * connection at peer_port, as far as there is room. */
void dfg_preset_append_peers(char *list, size_t size, int peer_port, int client_port);

struct dfg_preset {
    const char *name;
    const struct dfg_distribution *distribution;
    char ca[PATH_MAX], cert[PATH_MAX], key[PATH_MAX];
};

/* Finds the files of the named preset under root, which may be NULL. Without a name, takes the
 * preset whose files exist, and leaves *out zeroed if there is none. */
enum defrag_code dfg_preset_find(struct dfg_preset *out, const char *name, const char *root,
                                 struct defrag_error *err);

#endif
