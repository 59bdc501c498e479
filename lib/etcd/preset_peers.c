/* Reads the kernel's tables of TCP connections, as described in proc_net(5). */
#include "etcd/preset_peers.h"

#include "util/text.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS_IN_WORD 8

/* A row starts "0: 0100007F:A3B2 020200C0:094C 01": its number, the local end, the remote end and
 * the state. An address is one or four 32-bit words, each in the machine's byte order. */
static bool read_remote_host(char host[INET6_ADDRSTRLEN], const char *row, int family, int port)
{
    char address[33];
    char remote_port[5];
    char state[3];
    uint32_t words[4] = { 0 };

    if (sscanf(row, "%*s %*s %32[0-9A-F]:%4s %2s", address, remote_port, state) != 3 ||
        strtol(remote_port, NULL, 16) != port || strtol(state, NULL, 16) != TCP_ESTABLISHED)
        return false;
    for (size_t i = 0; i < strlen(address) / DIGITS_IN_WORD; i++) {
        char word[DIGITS_IN_WORD + 1] = "";

        memcpy(word, address + i * DIGITS_IN_WORD, DIGITS_IN_WORD);
        words[i] = (uint32_t)strtoul(word, NULL, 16);
    }
    return inet_ntop(family, words, host, INET6_ADDRSTRLEN) != NULL;
}

static void append_from(char *list, size_t size, int family, int peer_port, int client_port)
{
    bool ipv6 = family == AF_INET6;
    FILE *table = fopen(ipv6 ? "/proc/net/tcp6" : "/proc/net/tcp", "re");
    char row[256];

    if (!table)
        return;
    while (fgets(row, sizeof(row), table)) {
        char host[INET6_ADDRSTRLEN];
        char entry[INET6_ADDRSTRLEN + 24];

        if (!read_remote_host(host, row, family, peer_port))
            continue;
        dfg_format(entry, sizeof(entry), ",https://%s%s%s:%d", ipv6 ? "[" : "", host,
                   ipv6 ? "]" : "", client_port);
        if (!strstr(list, entry) && strlen(list) + strlen(entry) < size)
            dfg_append(list, size, "%s", entry);
    }
    fclose(table);
}

void dfg_preset_append_peers(char *list, size_t size, int peer_port, int client_port)
{
    append_from(list, size, AF_INET, peer_port, client_port);
    append_from(list, size, AF_INET6, peer_port, client_port);
}
