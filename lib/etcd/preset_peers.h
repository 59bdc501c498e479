/* Finds the other members' addresses in this node's TCP connections, where their names do not
 * resolve. An address is only a candidate, until TLS and the member's ID have confirmed it. */
#ifndef DFG_PRESET_PEERS_H
#define DFG_PRESET_PEERS_H

#include <stddef.h>

/* Appends ",https://ADDRESS:client_port" to the list for each address to which this machine has a
 * connection at peer_port, as far as there is room. */
void dfg_preset_append_peers(char *list, size_t size, int peer_port, int client_port);

#endif
