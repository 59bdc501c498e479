/* Inside the client: one call can take an identity check, a login, a second transport, and a second
 * login. */
#ifndef DFG_EXCHANGE_H
#define DFG_EXCHANGE_H

#include "etcd/connection.h"
#include "etcd/identity.h"
#include "etcd/rpc.h"

/* One URL. */
struct link {
    struct link *next;
    struct dfg_server server;
    struct dfg_server over_tls; /* The same port, to find out whether it wanted TLS. */
    bool answered;
    enum dfg_identity identity;
    enum dfg_transport transport;
};

enum stage { CALLING, IDENTIFYING, LOGGING_IN, TRYING_TLS };

/* One call, through the several transfers that it can take. */
struct exchange {
    struct exchange *next;
    struct dfg_call *call;
    struct link *link;
    struct link *via; /* Where the present transfer goes. */
    struct dfg_transfer *transfer;
    enum stage stage;
    enum stage once_identified;
    enum dfg_rpc question; /* While identifying. */
    enum dfg_transport transport;
    bool tried_both;
    int logins;
    char http_answer[128]; /* What the first transport was told, if it got as far as a status. */
};

struct client {
    struct dfg_world world;
    const struct dfg_connection *connection;
    const struct dfg_connection_settings *settings;
    const struct dfg_caller *caller;
    struct dfg_http *http;
    struct link *links;
    struct exchange *exchanges;
    uint64_t cluster_id; /* As the given endpoints tell it. */
    char *token;
    struct link *issuer; /* Where the token came from. */
    bool auth_off;
};

void dfg_exchange_begin(struct client *client, struct exchange *exchange);
/* Once its transfer is done: ends the call, or starts its next transfer. */
void dfg_exchange_advance(struct client *client, struct exchange *exchange);
/* Ends a call that never reached etcd. */
void dfg_client_fail(struct client *client, struct dfg_call *call, const char *cause,
                     const char *remedy);

#endif
