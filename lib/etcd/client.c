/* Implements struct dfg_world: keeps a link for each URL, and an exchange for each running call. */
#include "etcd/client.h"

#include "etcd/data_dir.h"
#include "etcd/exchange.h"
#include "util/clock.h"
#include "util/text.h"

#include <openssl/rand.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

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
        dfg_exchange_fail(client, call, "out of memory", NULL);
        return;
    }
    *exchange = (struct exchange){ .call = call, .link = link, .transport = link->transport };
    while (*last)
        last = &(*last)->next;
    *last = exchange;
    dfg_exchange_begin(client, exchange);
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
        dfg_exchange_advance(client, exchange);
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
