/* Copies bytes between each client and a peer. It reads none of them, so TLS stays end to end. */
#include "sweep/relay.h"

#include "http/http.h"
#include "util/system.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define DIAL_TIMEOUT_MS 1000
/* A peer whose machine has been silent for this long is given up, and its clients dial again. */
#define SILENCE_MS 2000
#define TICK_MS 100

enum side { CLIENT, SERVER, SIDES };
/* What the bytes that come from one side wait for. */
enum flow { FOR_DATA, FOR_ROOM, ENDED };

struct link {
    int sockets[SIDES];
    enum flow flows[SIDES];
    enum dfg_loopback loopback;
    size_t peers_left; /* To try, with the one that is being dialled. At 0, that is the member. */
    size_t peer;
    int64_t dialling_until; /* 0 once it is connected. */
};

struct dfg_relay {
    struct dfg_relay_plan plan;
    int listeners[DFG_LOOPBACKS], ports[DFG_LOOPBACKS];
    int stop;
    pthread_t thread;
    bool running;
    size_t best_peer;
    int64_t accepts_at; /* Out of descriptors, we leave the listeners alone until then. */
    size_t count;
    struct link links[DFG_MAX_RELAYED];
    struct {
        struct pollfd stop, listeners[DFG_LOOPBACKS], links[DFG_MAX_RELAYED][SIDES];
    } polled;
};

static void set_option(int socket, int level, int name, int value)
{
    setsockopt(socket, level, name, &value, sizeof(value));
}

static void close_socket(int *socket)
{
    if (*socket >= 0)
        close(*socket);
    *socket = -1;
}

static bool start_dialling(const struct dfg_relay *relay, struct link *link)
{
    struct dfg_socket_address address =
        link->peers_left ? relay->plan.peers[link->peer]
                         : dfg_loopback_address(link->loopback, relay->plan.member_port);
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    link->sockets[SERVER] = fd;
    link->dialling_until = dfg_clock_ms() + DIAL_TIMEOUT_MS;
    if (fd < 0)
        return false;
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    if (link->peers_left) {
        set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
        set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 1);
        set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 1);
        set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, SILENCE_MS);
    } else {
        dfg_mark_as_own(fd);
    }
    return connect(fd, &address.any, address.size) == 0 || errno == EINPROGRESS;
}

/* After a failure to connect. Returns false once the member has failed too. */
static bool dial_next(struct dfg_relay *relay, struct link *link)
{
    do {
        close_socket(&link->sockets[SERVER]);
        if (link->peers_left == 0)
            return false;
        link->peers_left--;
        relay->best_peer = link->peer = (link->peer + 1) % relay->plan.peer_count;
    } while (!start_dialling(relay, link));
    return true;
}

static bool go_on_dialling(struct dfg_relay *relay, struct link *link, short events)
{
    if (events == POLLOUT)
        link->dialling_until = 0;
    else if (events || dfg_clock_ms() >= link->dialling_until)
        return dial_next(relay, link);
    return true;
}

/* Takes only as much as the other side has accepted, so a link needs no buffer of its own. */
static bool copy(struct link *link, enum side from, enum side to)
{
    char bytes[64 * 1024];
    ssize_t got = recv(link->sockets[from], bytes, sizeof(bytes), MSG_PEEK);

    link->flows[from] = got == 0 ? ENDED : FOR_DATA;
    if (got <= 0)
        return got == 0 ? shutdown(link->sockets[to], SHUT_WR) == 0 : errno == EAGAIN;

    ssize_t sent = send(link->sockets[to], bytes, (size_t)got, MSG_NOSIGNAL);
    if (sent < got)
        link->flows[from] = FOR_ROOM;
    return sent < 0 ? errno == EAGAIN : recv(link->sockets[from], bytes, (size_t)sent, 0) == sent;
}

static enum side opposite(enum side side)
{
    return side == CLIENT ? SERVER : CLIENT;
}

/* Returns false when the link is over. */
static bool advance(struct dfg_relay *relay, struct link *link, const struct pollfd polled[SIDES])
{
    if (link->dialling_until)
        return go_on_dialling(relay, link, polled[SERVER].revents);
    for (enum side from = CLIENT; from < SIDES; from++) {
        enum side awaited = link->flows[from] == FOR_ROOM ? opposite(from) : from;

        if (link->flows[from] != ENDED && polled[awaited].revents &&
            !copy(link, from, opposite(from)))
            return false;
    }
    return link->flows[CLIENT] != ENDED || link->flows[SERVER] != ENDED;
}

static void close_link(struct link *link)
{
    close_socket(&link->sockets[CLIENT]);
    close_socket(&link->sockets[SERVER]);
}

static int accept_client(struct dfg_socket_address *from, const struct dfg_relay *relay,
                         enum dfg_loopback loopback)
{
    int fd =
        accept4(relay->listeners[loopback], &from->any, &from->size, SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (fd < 0 || fd >= relay->plan.lowest_descriptor)
        return fd;

    int higher = fcntl(fd, F_DUPFD_CLOEXEC, relay->plan.lowest_descriptor);
    close(fd);
    return higher;
}

static void add_link(struct dfg_relay *relay, enum dfg_loopback loopback)
{
    const struct dfg_relay_plan *plan = &relay->plan;
    struct dfg_socket_address from = { .size = sizeof(from.six) };
    int fd = relay->count < DFG_MAX_RELAYED ? accept_client(&from, relay, loopback) : -1;

    if (fd < 0) {
        relay->accepts_at = dfg_clock_ms() + TICK_MS;
        return;
    }

    struct link *link = &relay->links[relay->count];
    *link = (struct link){ .sockets = { fd, -1 }, .loopback = loopback, .peer = relay->best_peer };
    if (plan->goes_to_peer(plan->context, loopback, dfg_port_of(&from)))
        link->peers_left = plan->peer_count;
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    if (start_dialling(relay, link) || dial_next(relay, link))
        relay->count++;
    else
        close_link(link);
}

static struct pollfd interest(const struct link *link, enum side side)
{
    int events = (link->flows[side] == FOR_DATA ? POLLIN : 0) |
                 (link->flows[opposite(side)] == FOR_ROOM ? POLLOUT : 0);

    if (link->dialling_until)
        events = side == SERVER ? POLLOUT : 0;
    return (struct pollfd){ .fd = events ? link->sockets[side] : -1, .events = (short)events };
}

/* Returns false when asked to stop. */
static bool await_work(struct dfg_relay *relay)
{
    bool accepting = dfg_clock_ms() >= relay->accepts_at;

    relay->polled.stop = (struct pollfd){ .fd = relay->stop, .events = POLLIN };
    for (size_t i = 0; i < DFG_LOOPBACKS; i++)
        relay->polled.listeners[i] =
            (struct pollfd){ .fd = accepting ? relay->listeners[i] : -1, .events = POLLIN };
    for (size_t i = 0; i < relay->count; i++)
        for (enum side side = CLIENT; side < SIDES; side++)
            relay->polled.links[i][side] = interest(&relay->links[i], side);
    poll((struct pollfd *)&relay->polled, 1 + DFG_LOOPBACKS + SIDES * relay->count, TICK_MS);
    return !relay->polled.stop.revents;
}

static void *serve(void *context)
{
    struct dfg_relay *relay = context;

    while (await_work(relay)) {
        /* Backwards, since the last link fills the place of one that is over. */
        for (size_t i = relay->count; i-- > 0;) {
            if (advance(relay, &relay->links[i], relay->polled.links[i]))
                continue;
            close_link(&relay->links[i]);
            relay->links[i] = relay->links[--relay->count];
        }
        for (enum dfg_loopback each = 0; each < DFG_LOOPBACKS; each++)
            if (relay->polled.listeners[each].revents)
                add_link(relay, each);
    }
    return NULL;
}

static bool listen_on(struct dfg_relay *relay, enum dfg_loopback loopback)
{
    struct dfg_socket_address address = dfg_loopback_address(loopback, 0);
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool listening = fd >= 0 && bind(fd, &address.any, address.size) == 0 &&
                     listen(fd, SOMAXCONN) == 0 &&
                     getsockname(fd, &address.any, &address.size) == 0;

    relay->listeners[loopback] = fd;
    relay->ports[loopback] = dfg_port_of(&address);
    return listening;
}

struct dfg_relay *dfg_relay_start(const struct dfg_relay_plan *plan)
{
    struct dfg_relay *relay = calloc(1, sizeof(*relay));

    if (!relay)
        return NULL;
    relay->plan = *plan;
    relay->listeners[DFG_IPV4] = relay->listeners[DFG_IPV6] = -1;
    relay->stop = eventfd(0, EFD_CLOEXEC);

    bool ready = relay->stop >= 0;
    for (enum dfg_loopback each = 0; each < DFG_LOOPBACKS && ready; each++)
        ready = !plan->listens[each] || listen_on(relay, each);

    int error = ready ? EAGAIN : errno;
    relay->running = ready && dfg_start_thread(&relay->thread, serve, relay);
    if (relay->running)
        return relay;
    dfg_relay_free(relay);
    errno = error;
    return NULL;
}

int dfg_relay_port(const struct dfg_relay *relay, enum dfg_loopback loopback)
{
    return relay->ports[loopback];
}

void dfg_relay_free(struct dfg_relay *relay)
{
    if (!relay)
        return;
    if (relay->running) {
        eventfd_write(relay->stop, 1);
        pthread_join(relay->thread, NULL);
    }
    for (size_t i = 0; i < relay->count; i++)
        close_link(&relay->links[i]);
    for (size_t i = 0; i < DFG_LOOPBACKS; i++)
        close_socket(&relay->listeners[i]);
    close_socket(&relay->stop);
    free(relay);
}
