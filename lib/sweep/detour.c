/* Implements struct dfg_detour: finds the member's clients, checks that the peers can stand in for
 * it, and moves each connection at a moment when no request seems to be in flight. */
#include "sweep/detour.h"

#include "http/http.h"
#include "sweep/relay.h"
#include "util/text.h"

#include <errno.h>
#include <netdb.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_CLIENTS 64
/* etcd's gateway dials the member once for each URL that it listens on. */
#define MOST_GATEWAY_CONNECTIONS 8
#define SPARE_DESCRIPTORS 128
/* An HTTP/2 ping with a window update takes fewer bytes than this, and a call or its reply more. */
#define SMALLEST_MESSAGE 64
/* A connection whose last message was a request must be idle this many times as long. */
#define PATIENCE_FOR_REPLY 8

static const char *const addresses[DFG_LOOPBACKS] = { "127.0.0.1", "[::1]" };

struct connection {
    struct dfg_tcp_socket socket;
    bool awaits_reply;
};

struct detour {
    struct dfg_endpoint local;
    struct dfg_table table;
    struct dfg_relay *relay;
    int diag, relays_diag;
    sigset_t signals_before;

    /* Fixed before the relay starts. Only these clients are led to a peer: etcd's gateway, or an
     * `etcdctl defrag` that starts meanwhile, must get the member that it asks for. */
    bool listens[DFG_LOOPBACKS], dialled[DFG_LOOPBACKS];
    struct dfg_owner member, clients[MAX_CLIENTS];
    size_t client_count;

    size_t count;
    struct connection connections[DFG_MAX_RELAYED];
};

static bool same_owner(struct dfg_owner one, struct dfg_owner other)
{
    return one.cgroup == other.cgroup && one.user == other.user;
}

static bool is_client(const struct detour *self, struct dfg_owner owner)
{
    for (size_t i = 0; i < self->client_count; i++)
        if (same_owner(self->clients[i], owner))
            return true;
    return false;
}

static bool goes_to_peer(void *context, enum dfg_loopback loopback, int from_port)
{
    const struct detour *self = context;
    struct dfg_tcp_socket socket;

    return dfg_socket_find(&socket, self->relays_diag, loopback, from_port, self->local.port) ==
               0 &&
           is_client(self, socket.owner);
}

static bool fail_call(struct defrag_error *why, const char *what, int error)
{
    dfg_fail(why, DEFRAG_EDEFERRED, "%s: %s", what, strerror(error));
    return false;
}

static bool find_local_url(struct detour *self, const struct dfg_member *member,
                           struct defrag_error *why)
{
    if (dfg_endpoint_parse(&self->local, member->url, false, why) == DEFRAG_OK &&
        dfg_endpoint_is_loopback(&self->local) && !self->local.socket[0])
        return true;
    dfg_fail(why, DEFRAG_EDEFERRED, "%s is not a port on loopback", member->url);
    dfg_hint(why, "Give the URL that this node's clients dial, as in --endpoints=127.0.0.1:2379.");
    return false;
}

static bool claim_kernel(struct detour *self, struct defrag_error *why)
{
    int error = dfg_table_create(&self->table, self->local.port);

    if (error == EPERM) {
        dfg_fail(why, DEFRAG_EDEFERRED, "this process lacks the capability CAP_NET_ADMIN");
        dfg_hint(why, "Run it as root, or give its container NET_ADMIN and the host's network.");
        return false;
    }
    if (error == EEXIST) {
        dfg_fail(why, DEFRAG_EDEFERRED, "another process has the nftables table %s",
                 self->table.name);
        return false;
    }
    if (error)
        return fail_call(why, "no nftables table with NAT and an owner (Linux 5.12)", error);
    self->diag = dfg_sockets_open();
    self->relays_diag = dfg_sockets_open();
    error = self->diag < 0 || self->relays_diag < 0 ? errno : dfg_sockets_can_abort(self->diag);
    return !error ||
           fail_call(why, "the kernel cannot close sockets (CONFIG_INET_DIAG_DESTROY)", error);
}

static void note_listener(void *context, const struct dfg_tcp_socket *socket)
{
    struct detour *self = context;
    enum dfg_loopback ours = strcmp(self->local.host, "[::1]") == 0 ? DFG_IPV6 : DFG_IPV4;

    if (socket->listening && socket->at[ours]) {
        self->member = socket->owner;
        self->listens[ours] = true;
    }
}

struct census {
    struct detour *detour;
    size_t of_member, of_clients;
};

/* The listeners come first. */
static void note_client(void *context, const struct dfg_tcp_socket *socket)
{
    struct census *census = context;
    struct detour *self = census->detour;
    enum dfg_loopback at = socket->at[DFG_IPV4] ? DFG_IPV4 : DFG_IPV6;
    bool of_member = same_owner(socket->owner, self->member);

    for (size_t i = 0; i < DFG_LOOPBACKS; i++)
        self->listens[i] |= socket->listening && of_member && socket->at[i];
    if (socket->listening || socket->ours || !self->listens[at])
        return;
    census->of_member += of_member;
    census->of_clients += !of_member;
    self->dialled[at] |= !of_member;
    if (!of_member && !is_client(self, socket->owner) && self->client_count < MAX_CLIENTS)
        self->clients[self->client_count++] = socket->owner;
}

static bool check_room(const struct detour *self, size_t connections, struct defrag_error *why)
{
    size_t needed = 2 * connections + SPARE_DESCRIPTORS;
    struct rlimit files = { 0 };

    getrlimit(RLIMIT_NOFILE, &files);
    if (connections > DFG_MAX_RELAYED || self->client_count == MAX_CLIENTS)
        dfg_fail(why, DEFRAG_EDEFERRED, "the relay takes %d connections, of fewer than %d programs",
                 DFG_MAX_RELAYED, MAX_CLIENTS);
    else if (needed > files.rlim_cur)
        dfg_fail(why, DEFRAG_EDEFERRED,
                 "its %zu connections need %zu open files, and our limit is %llu", connections,
                 needed, (unsigned long long)files.rlim_cur);
    else
        return true;
    return false;
}

static bool find_clients(struct detour *self, struct defrag_error *why)
{
    struct census census = { .detour = self };
    int error = dfg_sockets_list(self->diag, self->local.port, note_listener, self);
    bool found = self->listens[DFG_IPV4] || self->listens[DFG_IPV6];

    if (found && !error)
        error = dfg_sockets_list(self->diag, self->local.port, note_client, &census);
    if (error)
        return fail_call(why, "the kernel does not list its sockets", error);
    if (!found)
        dfg_fail(why, DEFRAG_EDEFERRED, "nothing listens at 127.0.0.1 or ::1 for %s",
                 self->local.url);
    else if (census.of_member > MOST_GATEWAY_CONNECTIONS)
        dfg_fail(why, DEFRAG_EDEFERRED,
                 "its clients have its own user and cgroup, as under k3s, so they cannot be told "
                 "from etcd's gateway");
    else
        return check_room(self, census.of_clients, why);
    return false;
}

/* Shakes hands as a client that dials this name would. Otherwise *why has the cause. */
static bool answers_to(const char *name, const struct dfg_endpoint *endpoint,
                       const struct dfg_detour_ends *ends, struct defrag_error *why)
{
    struct dfg_tls tls = ends->connection->tls;
    struct dfg_server server = { .endpoint = *endpoint, .tls = &tls, .proxy = "" };
    struct dfg_http_request request = { .server = &server,
                                        .method = "GET",
                                        .path = "/version",
                                        .own_connection = true,
                                        .dial_timeout_ms = ends->dial_timeout,
                                        .timeout_ms = ends->dial_timeout,
                                        .max_reply = 1024 };

    tls.server_name = (char *)name;

    struct dfg_http *http = dfg_http_new();
    struct dfg_transfer *transfer = http ? dfg_http_start(http, &request) : NULL;
    while (transfer && !transfer->done)
        dfg_http_wait(http, ends->dial_timeout);

    bool answers = transfer && transfer->sent;
    if (!answers)
        dfg_fail(why, DEFRAG_EDEFERRED, "%s", transfer ? transfer->cause : "out of memory");
    if (transfer)
        dfg_transfer_free(transfer);
    dfg_http_free(http);
    return answers;
}

struct names {
    const char *list[DFG_LOOPBACKS + 2];
    size_t count;
};

/* TLS does not show which name a client expects. It can be any that leads to loopback and that the
 * member's own certificate has. */
static bool find_names(struct names *out, const struct detour *self,
                       const struct dfg_detour_ends *ends, struct defrag_error *why)
{
    const char *candidates[] = { self->dialled[DFG_IPV4] ? addresses[DFG_IPV4] : NULL,
                                 self->dialled[DFG_IPV6] ? addresses[DFG_IPV6] : NULL, "localhost",
                                 ends->connection->tls.server_name };

    if (!self->local.tls || self->client_count == 0)
        return true;
    if (ends->connection->tls.insecure) {
        dfg_fail(why, DEFRAG_EDEFERRED,
                 "with --insecure-skip-tls-verify, the peers' certificates cannot be checked");
        return false;
    }
    for (size_t i = 0; i < DFG_COUNT(candidates); i++)
        if (candidates[i] && answers_to(candidates[i], &self->local, ends, why))
            out->list[out->count++] = candidates[i];
    if (out->count > 0)
        return true;
    dfg_fail(why, DEFRAG_EDEFERRED, "its certificate has no name for the address that is dialled");
    dfg_hint(why, "Give the name that its clients expect with --tls-server-name.");
    return false;
}

/* Takes the first of the host's addresses that accepts a connection. */
static bool resolve(struct dfg_socket_address *out, const struct dfg_endpoint *endpoint,
                    const struct dfg_detour_ends *ends, struct defrag_error *why)
{
    const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
    struct timeval timeout = { ends->dial_timeout / 1000, ends->dial_timeout % 1000 * 1000 };
    int bracket = endpoint->host[0] == '[';
    char host[sizeof(endpoint->host)];
    char port[8];
    struct addrinfo *list = NULL;

    dfg_format(host, sizeof(host), "%.*s", (int)strlen(endpoint->host) - 2 * bracket,
               endpoint->host + bracket);
    dfg_format(port, sizeof(port), "%d", endpoint->port);

    int error = getaddrinfo(host, port, &hints, &list);
    if (error) {
        dfg_fail(why, DEFRAG_EDEFERRED, "%s: %s", host, gai_strerror(error));
        return false;
    }
    out->size = 0;
    for (const struct addrinfo *each = list; each && !out->size; each = each->ai_next) {
        int fd = socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

        if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) == 0 &&
            connect(fd, each->ai_addr, each->ai_addrlen) == 0)
            memcpy(&out->six, each->ai_addr, out->size = each->ai_addrlen);
        else
            fail_call(why, endpoint->url, errno == EINPROGRESS ? ETIMEDOUT : errno);
        if (fd >= 0)
            close(fd);
    }
    freeaddrinfo(list);
    return out->size > 0;
}

static bool can_stand_in(struct dfg_socket_address *address, const struct dfg_member *peer,
                         const struct detour *self, const struct names *names,
                         const struct dfg_detour_ends *ends, struct defrag_error *why)
{
    struct dfg_endpoint endpoint;

    if (dfg_endpoint_parse(&endpoint, peer->url, false, why) != DEFRAG_OK)
        return false;
    if (endpoint.socket[0] || endpoint.tls != self->local.tls) {
        dfg_fail(why, DEFRAG_EDEFERRED, "%s has another scheme than %s", peer->url,
                 self->local.url);
        return false;
    }
    for (size_t i = 0; i < names->count; i++)
        if (!answers_to(names->list[i], &endpoint, ends, why))
            return false;
    return resolve(address, &endpoint, ends, why);
}

static bool choose_peers(struct dfg_relay_plan *plan, const struct detour *self,
                         struct dfg_detour_ends *ends, struct defrag_error *why)
{
    struct names names = { 0 };
    struct defrag_error cause;

    if (!find_names(&names, self, ends, why))
        return false;
    dfg_fail(why, DEFRAG_EDEFERRED, "no peer can stand in for it");
    for (size_t i = 0; i < ends->peer_count; i++) {
        const struct dfg_member *peer = ends->peers[i];

        if (can_stand_in(&plan->peers[plan->peer_count], peer, self, &names, ends, &cause))
            ends->peers[plan->peer_count++] = peer;
        else
            dfg_append(why->message, sizeof(why->message), "; %s: %s", peer->name, cause.message);
    }
    ends->peer_count = plan->peer_count;
    return plan->peer_count > 0;
}

static bool start_relay(struct detour *self, struct dfg_detour_ends *ends, struct defrag_error *why)
{
    /* When we are killed, the kernel releases the highest descriptors first. So the clients hear
     * that their connections have ended while the table is still there to translate that. */
    struct dfg_relay_plan plan = { .member_port = self->local.port,
                                   .goes_to_peer = goes_to_peer,
                                   .context = self,
                                   .lowest_descriptor = self->table.socket + 1 };

    memcpy(plan.listens, self->dialled, sizeof(plan.listens));
    if (!choose_peers(&plan, self, ends, why))
        return false;
    self->relay = dfg_relay_start(&plan);
    return self->relay || fail_call(why, "the relay cannot start", errno);
}

/* Ctrl-Z would stop the relay, and every client with it. It takes effect afterwards. */
static void put_off_suspension(sigset_t *before)
{
    sigset_t stops;

    sigemptyset(&stops);
    sigaddset(&stops, SIGTSTP);
    sigaddset(&stops, SIGTTIN);
    sigaddset(&stops, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &stops, before);
}

static bool open_detour(struct dfg_detour *detour, struct dfg_detour_ends *ends,
                        struct defrag_error *why)
{
    struct detour *self = detour->context = calloc(1, sizeof(*self));

    if (!self)
        return fail_call(why, "the relay cannot start", ENOMEM);
    self->diag = self->relays_diag = self->table.socket = -1;
    put_off_suspension(&self->signals_before);
    return find_local_url(self, ends->member, why) && claim_kernel(self, why) &&
           find_clients(self, why) && start_relay(self, ends, why);
}

/* Dials as a client would, in case some other rule of the firewall is in the way. */
static int try_redirect(const struct detour *self, enum dfg_loopback loopback)
{
    struct dfg_socket_address address = dfg_loopback_address(loopback, self->local.port);
    struct timeval timeout = { .tv_sec = 1 };
    struct dfg_tcp_socket accepted;
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return errno;

    int error = setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) == 0 &&
                        connect(fd, &address.any, address.size) == 0 &&
                        getsockname(fd, &address.any, &address.size) == 0
                    ? dfg_socket_find(&accepted, self->diag, loopback,
                                      dfg_relay_port(self->relay, loopback), dfg_port_of(&address))
                    : errno;
    close(fd);
    return error == EINPROGRESS ? ETIMEDOUT : error;
}

static bool redirect(const struct detour *self, struct defrag_error *why)
{
    for (enum dfg_loopback each = 0; each < DFG_LOOPBACKS; each++) {
        if (!self->dialled[each])
            continue;

        int error = dfg_table_redirect(&self->table, each, dfg_relay_port(self->relay, each));
        if (error)
            return fail_call(why, "the kernel refuses to redirect (CONFIG_NFT_REDIR)", error);
        error = try_redirect(self, each);
        if (error)
            return fail_call(why, "the firewall keeps connections from the relay", error);
    }
    return true;
}

/* Until we have seen a reply, a request may be waiting for one. */
static void note_connection(void *context, const struct dfg_tcp_socket *socket)
{
    struct detour *self = context;

    if (!socket->listening && !socket->ours && is_client(self, socket->owner) &&
        self->dialled[socket->at[DFG_IPV4] ? DFG_IPV4 : DFG_IPV6] && self->count < DFG_MAX_RELAYED)
        self->connections[self->count++] = (struct connection){ *socket, true };
}

static bool turn(struct dfg_detour *detour, bool to_peers, struct defrag_error *why)
{
    struct detour *self = detour->context;

    detour->left = self->count = 0;
    if (to_peers && !redirect(self, why))
        return false;

    int error = to_peers ? 0 : dfg_table_bypass(&self->table);
    if (!error)
        error = dfg_sockets_list(self->diag, self->local.port, note_connection, self);
    detour->left = self->count;
    return !error || fail_call(why, "the kernel does not list its sockets", error);
}

/* A write that is in flight on a connection fails with it, and etcd's client does not repeat it.
 * TLS hides the calls, so the sizes and times of the traffic must tell. */
static bool is_idle(struct connection *connection, const struct dfg_tcp_socket *now,
                    int64_t idle_ms)
{
    if (now->received - connection->socket.received >= SMALLEST_MESSAGE)
        connection->awaits_reply = false;
    else if (now->sent - connection->socket.sent >= SMALLEST_MESSAGE)
        connection->awaits_reply = true;
    connection->socket = *now;
    return now->quiet_ms >= idle_ms * (connection->awaits_reply ? PATIENCE_FOR_REPLY : 1);
}

/* One at a time, so that the new handshakes do not queue behind each other. */
static void move(struct dfg_detour *detour, int64_t idle_ms)
{
    struct detour *self = detour->context;
    bool may_close = true;

    for (size_t i = self->count; i-- > 0;) {
        struct connection *connection = &self->connections[i];
        struct dfg_tcp_socket now = connection->socket;
        bool gone = dfg_socket_refresh(&now, self->diag) != 0;

        if (!gone && is_idle(connection, &now, idle_ms) && may_close) {
            dfg_socket_abort(&now, self->diag);
            gone = true;
            may_close = idle_ms == 0;
        }
        if (gone)
            *connection = self->connections[--self->count];
    }
    detour->left = self->count;
}

static void close_detour(struct dfg_detour *detour)
{
    struct detour *self = detour->context;

    if (!self)
        return;
    /* A client that the relay hangs up on dials again at once, and must find the member. */
    if (self->table.socket >= 0)
        dfg_table_bypass(&self->table);
    dfg_relay_free(self->relay);

    const int sockets[] = { self->table.socket, self->diag, self->relays_diag };
    for (size_t i = 0; i < DFG_COUNT(sockets); i++)
        if (sockets[i] >= 0)
            close(sockets[i]);
    pthread_sigmask(SIG_SETMASK, &self->signals_before, NULL);
    free(self);
    detour->context = NULL;
}

const struct dfg_detour dfg_kernel_detour = {
    .open = open_detour, .turn = turn, .move = move, .close = close_detour
};
