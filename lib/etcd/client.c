/* Implements struct dfg_world: takes each call through identity check, login and transport. */
#include "etcd/client.h"

#include "etcd/connection.h"
#include "etcd/data_dir.h"
#include "etcd/download.h"
#include "etcd/rpc.h"
#include "util/caller.h"
#include "util/system.h"
#include "util/text.h"

#include <openssl/rand.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Private to the client. An exchange is one call with all the transfers that it needs: perhaps an
 * identity check, a login, a try of the other transport, and a second login. */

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

/* Takes one call through its stages: identity check, login, choice of transport, and the call. */

#define MAX_LOGINS 3

static bool may_switch_transport(const struct client *client, const struct link *link)
{
    return !link->answered && strcmp(client->settings->transport, "auto") == 0;
}

static void end_call(struct client *client, struct dfg_call *call)
{
    call->done = true;
    call->ended_at = dfg_clock_ms();
    dfg_emit(client->caller, DEFRAG_EVENT_DETAIL, NULL, "%s %s: %s (%s)", dfg_rpc_name(call->rpc),
             call->url, call->fault ? call->cause : "ok",
             DFG_TIME(call->ended_at - call->started_at));
}

/* Ends a call that never reached etcd. */
static void exchange_fail(struct client *client, struct dfg_call *call, const char *cause,
                          const char *remedy)
{
    call->fault = DFG_FAULT_UNSENT;
    call->remedy = remedy;
    dfg_format(call->cause, sizeof(call->cause), "%s", cause);
    end_call(client, call);
}

static void send_stage(struct client *client, struct exchange *exchange, enum stage stage,
                       struct link *via)
{
    const struct dfg_call *call = exchange->call;
    int64_t left = call->started_at + call->timeout_ms - dfg_clock_ms();
    Dfg__LoginRequest login = DFG__LOGIN_REQUEST__INIT;
    struct dfg_http_request request = {
        .server = stage == TRYING_TLS ? &via->over_tls : &via->server,
        .own_connection = stage == TRYING_TLS || (stage == CALLING && call->own_connection),
        .max_reply = stage == CALLING ? call->max_reply : 0,
        .dial_timeout_ms = client->settings->dial_timeout,
        .timeout_ms = stage != CALLING ? client->settings->command_timeout
                      : left > 0       ? left
                                       : 1,
    };

    login.name = client->connection->user;
    login.password = client->connection->password;
    if (via->answered)
        exchange->transport = stage == CALLING && exchange->tries_grpc ? DFG_GRPC : via->transport;
    exchange->stage = stage;
    exchange->via = via;
    exchange->logins += stage == LOGGING_IN;
    dfg_transfer_free(exchange->transfer);
    if (stage == LOGGING_IN)
        exchange->transfer = dfg_rpc_send(client->http, request, exchange->transport, DFG_RPC_LOGIN,
                                          &login.base, NULL);
    else if (stage == IDENTIFYING)
        exchange->transfer = dfg_rpc_send(client->http, request, exchange->transport,
                                          exchange->identity_rpc, NULL, NULL);
    else if (stage == CALLING)
        exchange->transfer = dfg_rpc_send(client->http, request, exchange->transport, call->rpc,
                                          call->request, call->anonymous ? NULL : client->token);
    else
        exchange->transfer =
            dfg_rpc_send(client->http, request, DFG_GATEWAY, DFG_RPC_STATUS, NULL, NULL);
    if (!exchange->transfer)
        exchange_fail(client, exchange->call, "out of memory", NULL);
}

static bool can_log_in(const struct client *client, const struct dfg_call *call)
{
    return client->connection->user && !call->anonymous && call->rpc != DFG_RPC_METRICS;
}

static bool trusted_with_password(const struct link *link)
{
    return link && (link->identity == IDENTITY_GIVEN || link->identity == IDENTITY_OURS);
}

/* Sends a login or the call itself. If that carries credentials, checks the server's identity
 * first. */
static void send_checked(struct client *client, struct exchange *exchange, enum stage stage)
{
    struct link *link = exchange->link;
    bool secret = stage == LOGGING_IN || (client->token && can_log_in(client, exchange->call));

    if (!secret || trusted_with_password(link) ||
        (link->identity == IDENTITY_WITHHELD && stage == CALLING)) {
        send_stage(client, exchange, stage, link);
    } else if (link->identity != IDENTITY_WITHHELD) {
        exchange->once_identified = stage;
        exchange->identity_rpc = DFG_RPC_MEMBER_LIST;
        send_stage(client, exchange, IDENTIFYING, link);
    } else if (trusted_with_password(client->issuer)) {
        send_stage(client, exchange, LOGGING_IN, client->issuer);
    } else {
        exchange_fail(client, exchange->call, "it wants a password before it names its cluster",
                      "If it is a member of this cluster, add it to --endpoints.");
    }
}

/* After a broken connection or a refused token, another server may be behind the URL. */
static void forget_identity(struct link *link)
{
    if (link->identity != IDENTITY_GIVEN)
        link->identity = IDENTITY_UNCHECKED;
}

static void exchange_begin(struct client *client, struct exchange *exchange)
{
    bool log_in = can_log_in(client, exchange->call) && !client->token && !client->auth_off;

    /* The gateway takes several times as long over a stream, and the member pays for that. */
    exchange->tries_grpc = exchange->call->download && exchange->call->download->contents &&
                           exchange->link->answered && exchange->link->transport == DFG_GATEWAY &&
                           strcmp(client->settings->transport, "auto") == 0;
    send_checked(client, exchange, log_in ? LOGGING_IN : CALLING);
}

/* For a server that hung up, or did not answer as etcd does. */
static void explain_wrong_protocol(const struct client *client, const struct exchange *exchange)
{
    const struct dfg_server *server = &exchange->link->server;
    struct dfg_call *call = exchange->call;
    bool hung_up = exchange->transfer->fault == DFG_HTTP_BROKEN;

    call->fault = DFG_FAULT_UNSENT;
    if (hung_up && exchange->http_answer[0]) {
        dfg_format(call->cause, sizeof(call->cause), "%s", exchange->http_answer);
    } else if (hung_up && server->presented.asked_for_ours) {
        /* Under TLS 1.3, the alert that would have said so can be lost to the reset. */
        dfg_format(call->cause, sizeof(call->cause),
                   "it asked for a client certificate, and hung up");
        call->remedy = !server->tls->cert || may_switch_transport(client, exchange->link)
                           ? "Give --cert and --key for a client certificate from its CA."
                           : "Check that --cert is from its CA, or try --transport=auto.";
    }
    if (!call->remedy)
        call->remedy = may_switch_transport(client, exchange->link)
                           ? "Give the client URL of an etcd member, usually on port 2379."
                           : "It may speak only the other transport: try --transport=auto.";
}

/* Only a link that has never answered gets here, and we send such links nothing but reads. */
static void after_wrong_protocol(struct client *client, struct exchange *exchange)
{
    struct link *link = exchange->link;

    if (may_switch_transport(client, link) && !exchange->tried_both) {
        exchange->tried_both = true;
        if (exchange->transfer->fault != DFG_HTTP_BROKEN)
            dfg_format(exchange->http_answer, sizeof(exchange->http_answer), "%s",
                       exchange->call->cause);
        exchange->transport = exchange->transport == DFG_GRPC ? DFG_GATEWAY : DFG_GRPC;
        send_stage(client, exchange, exchange->stage, link);
        return;
    }
    explain_wrong_protocol(client, exchange);
    if (link->server.endpoint.tls)
        end_call(client, exchange->call);
    else
        send_stage(client, exchange, TRYING_TLS, link);
}

static void after_trying_tls(struct client *client, struct exchange *exchange)
{
    if (exchange->link->over_tls.presented.seen)
        exchange_fail(client, exchange->call, "it speaks TLS, not plain HTTP",
                      "Use https:// with --cacert, and --cert and --key if it asks for them.");
    else
        end_call(client, exchange->call);
}

/* Ends a call whose identity check or login failed. The call itself was never sent. A timeout
 * stays a timeout, as it may show a frozen member, but a Defragment must not seem to be running. */
static void end_before_call(struct client *client, struct dfg_call *call)
{
    if (dfg_fault_may_still_be_running(call->fault) &&
        (call->fault != DFG_FAULT_TIMEOUT || call->rpc == DFG_RPC_DEFRAGMENT))
        call->fault = DFG_FAULT_UNSENT;
    end_call(client, call);
}

static enum identity identity_from(const struct dfg_call *answer, uint64_t cluster_id)
{
    const Dfg__Header *header = dfg_reply_header(answer);

    if (answer->reply)
        return header && header->cluster_id == cluster_id ? IDENTITY_OURS : IDENTITY_FOREIGN;
    if (dfg_fault_denies_access(answer->fault) || answer->fault == DFG_FAULT_NOSPACE)
        return IDENTITY_WITHHELD;
    return IDENTITY_UNCHECKED;
}

static void after_identifying(struct client *client, struct exchange *exchange)
{
    struct dfg_call *call = exchange->call;
    struct link *link = exchange->link;
    bool denied = dfg_fault_denies_access(call->fault);

    /* Older etcd versions list their members to anybody. Newer ones do not, but a Txn without keys
     * needs no permission and stays out of the raft log. A learner serves only Status. */
    if (exchange->identity_rpc == DFG_RPC_MEMBER_LIST &&
        (denied || call->fault == DFG_FAULT_LEARNER)) {
        exchange->identity_rpc = denied ? DFG_RPC_TXN : DFG_RPC_STATUS;
        send_stage(client, exchange, IDENTIFYING, link);
        return;
    }
    link->identity = identity_from(call, client->cluster_id);
    protobuf_c_message_free_unpacked(call->reply, NULL);
    call->reply = NULL;
    if (link->identity == IDENTITY_FOREIGN)
        exchange_fail(client, call, "it belongs to another cluster", NULL);
    else if (link->identity == IDENTITY_UNCHECKED)
        end_before_call(client, call);
    else
        send_checked(client, exchange, exchange->once_identified);
}

static void after_login(struct client *client, struct exchange *exchange)
{
    struct dfg_call *call = exchange->call;
    Dfg__Login *login = call->reply;

    if (login || call->fault == DFG_FAULT_AUTH_OFF) {
        dfg_free_secret(client->token);
        client->token = login && *login->token ? strdup(login->token) : NULL;
        client->auth_off = !login;
        client->issuer = exchange->via;
        protobuf_c_message_free_unpacked(call->reply, NULL);
        call->reply = NULL;
        exchange->transport = exchange->link->transport;
        send_checked(client, exchange, CALLING);
    } else if (call->fault == DFG_FAULT_LEARNER && trusted_with_password(client->issuer) &&
               client->issuer != exchange->via) {
        send_stage(client, exchange, LOGGING_IN, client->issuer);
    } else {
        end_before_call(client, call);
    }
}

/* etcd checks the token before it starts on a call, so sending it again repeats nothing. */
static void after_call(struct client *client, struct exchange *exchange)
{
    struct dfg_call *call = exchange->call;
    bool wants_login = call->fault == DFG_FAULT_STALE_TOKEN || call->fault == DFG_FAULT_BAD_LOGIN;

    if (wants_login && can_log_in(client, call) && exchange->logins < MAX_LOGINS) {
        forget_identity(exchange->link);
        send_checked(client, exchange, LOGGING_IN);
        return;
    }

    const Dfg__Header *header = dfg_reply_header(call);
    if (header && !client->cluster_id && exchange->link->identity == IDENTITY_GIVEN)
        client->cluster_id = header->cluster_id;
    if (call->fault == DFG_FAULT_OTHER_PROTOCOL)
        call->fault = DFG_FAULT_UNCERTAIN;
    else if (call->fault == DFG_FAULT_STALE_TOKEN || call->fault == DFG_FAULT_AUTH_OFF)
        call->fault = DFG_FAULT_REFUSED;
    end_call(client, call);
}

/* A proxy in front of the member may pass only the gateway's HTTP. */
static void after_trying_grpc(struct client *client, struct exchange *exchange, bool from_etcd)
{
    if (from_etcd || exchange->call->download->received > 0) {
        after_call(client, exchange);
        return;
    }
    exchange->tries_grpc = false;
    send_checked(client, exchange, CALLING);
}

/* Fails the calls that wait for the same connection. libcurl would dial the dead host for each. */
static void fail_queued_calls(struct client *client, const struct exchange *failed)
{
    for (struct exchange *other = client->exchanges; other; other = other->next)
        if (other != failed && other->via == failed->via && !other->call->done &&
            !other->transfer->sent && other->stage != TRYING_TLS)
            exchange_fail(client, other->call, failed->call->cause, failed->call->remedy);
}

/* Once its transfer is done: ends the call, or starts its next transfer. */
static void exchange_advance(struct client *client, struct exchange *exchange)
{
    struct dfg_call *call = exchange->call;
    enum dfg_http_fault fault = exchange->transfer->fault;

    if (exchange->stage == TRYING_TLS) {
        after_trying_tls(client, exchange);
        return;
    }
    dfg_rpc_receive(call, exchange->transfer, exchange->transport,
                    exchange->stage == LOGGING_IN    ? DFG_RPC_LOGIN
                    : exchange->stage == IDENTIFYING ? exchange->identity_rpc
                                                     : call->rpc);
    dfg_rpc_hide_token(call, client->token);
    if (fault == DFG_HTTP_UNREACHED || fault == DFG_HTTP_BROKEN)
        forget_identity(exchange->via);
    if (fault == DFG_HTTP_UNREACHED)
        fail_queued_calls(client, exchange);

    bool wrong_protocol = call->fault == DFG_FAULT_OTHER_PROTOCOL || fault == DFG_HTTP_BROKEN;
    bool from_etcd = !wrong_protocol && (call->reply || dfg_fault_ended_by_etcd(call->fault));
    if (from_etcd && !exchange->via->answered && call->rpc != DFG_RPC_METRICS) {
        exchange->via->answered = true;
        exchange->via->transport = exchange->transport;
        dfg_emit(client->caller, DEFRAG_EVENT_DETAIL, NULL, "%s speaks %s", call->url,
                 exchange->transport == DFG_GRPC ? "gRPC" : "through the JSON gateway");
    }
    if (exchange->tries_grpc && exchange->stage == CALLING)
        after_trying_grpc(client, exchange, from_etcd);
    else if (wrong_protocol && exchange->via->answered &&
             exchange->transport != exchange->via->transport)
        /* Another call has found the right transport meanwhile. */
        send_stage(client, exchange, exchange->stage, exchange->via);
    else if (wrong_protocol && !exchange->via->answered)
        after_wrong_protocol(client, exchange);
    else if (exchange->stage == IDENTIFYING)
        after_identifying(client, exchange);
    else if (exchange->stage == LOGGING_IN)
        after_login(client, exchange);
    else
        after_call(client, exchange);
}

/* Implements struct dfg_world: keeps a link for each URL, and an exchange for each running call. */

/* Over TLS, gRPC works wherever the gateway does. In cleartext it costs a connection per call. */
static enum dfg_transport first_transport(const struct client *client, bool tls)
{
    const char *wanted = client->settings->transport;

    return strcmp(wanted, "grpc") == 0 || (tls && strcmp(wanted, "auto") == 0) ? DFG_GRPC
                                                                               : DFG_GATEWAY;
}

static struct link *find_or_add_link(struct client *client, const char *url)
{
    static const struct dfg_tls unverified = { .insecure = true };
    struct defrag_error err;
    struct link *link = client->links;

    while (link && strcmp(link->server.endpoint.url, url) != 0)
        link = link->next;
    if (link || !(link = calloc(1, sizeof(*link))))
        return link;
    if (dfg_endpoint_parse(&link->server.endpoint, url, false, &err) != DEFRAG_OK) {
        free(link);
        return NULL;
    }
    link->server.tls = &client->connection->tls;
    for (size_t i = 0; i < client->connection->count; i++)
        if (strcmp(client->connection->endpoints[i].url, url) == 0)
            link->identity = IDENTITY_GIVEN;
    link->transport = first_transport(client, link->server.endpoint.tls);
    link->over_tls = (struct dfg_server){ .endpoint = link->server.endpoint, .tls = &unverified };
    link->over_tls.endpoint.tls = true;
    link->next = client->links;
    return client->links = link;
}

static void free_ended_exchanges(struct client *client, const struct dfg_call *abandoned)
{
    for (struct exchange **at = &client->exchanges; *at;) {
        struct exchange *exchange = *at;

        if (exchange->call != abandoned && !exchange->call->done) {
            at = &exchange->next;
            continue;
        }
        *at = exchange->next;
        dfg_transfer_free(exchange->transfer);
        dfg_receiver_release(&exchange->receiver);
        free(exchange);
    }
}

static void client_start(struct dfg_world *world, struct dfg_call *call)
{
    struct client *client = (struct client *)world;
    struct link *link = find_or_add_link(client, call->url);
    struct exchange *exchange = link ? calloc(1, sizeof(*exchange)) : NULL;
    struct exchange **last = &client->exchanges;

    if (!exchange) {
        exchange_fail(client, call, "out of memory", NULL);
        return;
    }
    *exchange = (struct exchange){ .call = call, .link = link, .transport = link->transport };
    while (*last)
        last = &(*last)->next;
    *last = exchange;
    exchange_begin(client, exchange);
    free_ended_exchanges(client, NULL);
}

static void client_abandon(struct dfg_world *world, struct dfg_call *call)
{
    free_ended_exchanges((struct client *)world, call);
}

static void advance(struct client *client, struct exchange *exchange)
{
    struct dfg_call *call = exchange->call;

    if (call->download && !call->done && exchange->stage == CALLING &&
        !dfg_receiver_take(&exchange->receiver, call, exchange->transfer, exchange->transport))
        call->done = true;
    while (!call->done && exchange->transfer->done)
        exchange_advance(client, exchange);
    if (call->download && call->done)
        dfg_receiver_finish(&exchange->receiver, call);
}

static void client_wait(struct dfg_world *world, int64_t deadline)
{
    struct client *client = (struct client *)world;

    dfg_http_wait(client->http, deadline - dfg_clock_ms());
    for (struct exchange *exchange = client->exchanges; exchange; exchange = exchange->next)
        advance(client, exchange);
    free_ended_exchanges(client, NULL);
}

static int64_t client_now(struct dfg_world *world)
{
    (void)world;
    return dfg_clock_ms();
}

static int64_t client_date(struct dfg_world *world)
{
    (void)world;
    return time(NULL);
}

static uint64_t client_random(struct dfg_world *world)
{
    uint64_t bits = 0;

    (void)world;
    RAND_bytes((unsigned char *)&bits, sizeof(bits));
    return bits;
}

struct dfg_world *dfg_client_new(const struct dfg_connection *connection,
                                 const struct dfg_connection_settings *settings,
                                 const struct dfg_caller *caller)
{
    struct client *client = calloc(1, sizeof(*client));

    if (!client || !(client->http = dfg_http_new())) {
        free(client);
        return NULL;
    }
    client->world =
        (struct dfg_world){ client_start, client_abandon, client_wait,       client_now,
                            client_date,  client_random,  dfg_data_dir_read, dfg_data_dir_sync };
    client->connection = connection;
    client->settings = settings;
    client->caller = caller;
    dfg_http_count_for(client->http, caller->task);
    return &client->world;
}

void dfg_client_free(struct dfg_world *world)
{
    struct client *client = (struct client *)world;

    if (!client)
        return;
    dfg_http_free(client->http);
    while (client->links) {
        struct link *link = client->links;

        client->links = link->next;
        free(link);
    }
    dfg_free_secret(client->token);
    free(client);
}
