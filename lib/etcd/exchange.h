/* Private to the client. An exchange is one call with all the transfers that it needs: perhaps an
 * identity check, a login, a try of the other transport, and a second login. */
#ifndef DFG_EXCHANGE_H
#define DFG_EXCHANGE_H

#include "etcd/connection.h"
#include "etcd/download.h"
#include "etcd/rpc.h"

/* An advertised URL is asked for its cluster ID, without credentials, before it gets our token or
 * password. This catches a stale or mistaken URL. Only TLS keeps out a server that lies. */
enum identity {
    IDENTITY_UNCHECKED,
    IDENTITY_GIVEN, /* The user named this URL for these credentials. */
    IDENTITY_OURS,
    IDENTITY_WITHHELD, /* It answers only after a login. It gets the token, not the password. */
    IDENTITY_FOREIGN,
};

/* What the client knows of one URL. */
struct link {
    struct link *next;
    struct dfg_server server;
    struct dfg_server over_tls; /* The same port, to find out whether it wanted TLS. */
    bool answered;              /* etcd has answered here, so the transport is settled. */
    enum identity identity;
    enum dfg_transport transport;
};

enum stage { CALLING, IDENTIFYING, LOGGING_IN, TRYING_TLS };

struct exchange {
    struct exchange *next;
    struct dfg_call *call;
    struct link *link;
    struct link *via; /* Where the present transfer goes. */
    struct dfg_transfer *transfer;
    struct dfg_receiver receiver;
    enum stage stage;
    enum stage once_identified;
    enum dfg_rpc identity_rpc; /* What the identity check asks. */
    enum dfg_transport transport;
    bool tried_both;
    bool tries_grpc; /* For the call itself, though the link uses the gateway. */
    int logins;
    char http_answer[128]; /* Why the first transport failed, if it got an HTTP status. */
};

struct client {
    struct dfg_world world;
    const struct dfg_connection *connection;
    const struct dfg_connection_settings *settings;
    const struct dfg_caller *caller;
    struct dfg_http *http;
    struct link *links;
    struct exchange *exchanges;
    uint64_t cluster_id; /* As reported by the user's endpoints. */
    char *token;
    struct link *issuer; /* Where the token came from. */
    bool auth_off;
};

void dfg_exchange_begin(struct client *client, struct exchange *exchange);
/* Once its transfer is done: ends the call, or starts its next transfer. */
void dfg_exchange_advance(struct client *client, struct exchange *exchange);
/* Ends a call that never reached etcd. */
void dfg_exchange_fail(struct client *client, struct dfg_call *call, const char *cause,
                       const char *remedy);

#endif
