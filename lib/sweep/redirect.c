/* Speaks netlink to nf_tables and sock_diag. The libraries for that are under the GPL or LGPL. */
#include "sweep/redirect.h"

#include "http/http.h"
#include "util/text.h"

#include <errno.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <string.h>
#include <unistd.h>

#define CHAIN "output"
#define BEFORE_OTHER_NAT (-101)
#define SYN 0x02
#define ACK 0x10
/* <netinet/tcp.h> names the states, but lacks the counters of struct tcp_info. */
#define ESTABLISHED 1
#define LISTENING 10

struct dfg_socket_address dfg_loopback_address(enum dfg_loopback loopback, int port)
{
    uint16_t number = htons((uint16_t)port);

    if (loopback == DFG_IPV4)
        return (struct dfg_socket_address){
            .four = { AF_INET, number, { htonl(INADDR_LOOPBACK) }, { 0 } },
            .size = sizeof(struct sockaddr_in),
        };
    return (struct dfg_socket_address){ .six = { AF_INET6, number, 0, IN6ADDR_LOOPBACK_INIT, 0 },
                                        .size = sizeof(struct sockaddr_in6) };
}

int dfg_port_of(const struct dfg_socket_address *address)
{
    return ntohs(address->any.sa_family == AF_INET ? address->four.sin_port
                                                   : address->six.sin6_port);
}

/* Netlink messages. What we send has a fixed shape, and the longest takes under 1 KiB. */
struct request {
    _Alignas(struct nlmsghdr) char bytes[2048];
    size_t size;
    struct nlmsghdr *last;
};

static void *append(struct request *request, const void *data, size_t size)
{
    void *at = memcpy(request->bytes + request->size, data, size);

    request->size += NLMSG_ALIGN(size);
    if (request->last)
        request->last->nlmsg_len += NLMSG_ALIGN(size);
    return at;
}

static void begin_message(struct request *request, int type, int flags)
{
    struct nlmsghdr header = { .nlmsg_len = sizeof(header),
                               .nlmsg_type = (uint16_t)type,
                               .nlmsg_flags = (uint16_t)(NLM_F_REQUEST | flags) };

    request->last = NULL;
    request->last = append(request, &header, sizeof(header));
}

static void put(struct request *request, int type, const void *data, size_t size)
{
    struct nlattr header = { (uint16_t)(sizeof(header) + size), (uint16_t)type };

    append(request, &header, sizeof(header));
    append(request, data, size);
}

static void put_text(struct request *request, int type, const char *text)
{
    put(request, type, text, strlen(text) + 1);
}

static void put_number(struct request *request, int type, uint32_t number)
{
    put(request, type, &(uint32_t){ htonl(number) }, sizeof(number));
}

static struct nlattr *begin_nest(struct request *request, int type)
{
    struct nlattr header = { .nla_type = (uint16_t)(NLA_F_NESTED | type) };

    return append(request, &header, sizeof(header));
}

static void end_nest(struct request *request, struct nlattr *nest)
{
    nest->nla_len = (uint16_t)(request->bytes + request->size - (char *)nest);
}

typedef void reader(void *context, const struct nlmsghdr *message);

/* The kernel answers within send(), and goes on with a dump within recv(), so nothing blocks.
 * Returns the first error among the answers. */
static int exchange(int socket, const struct request *request, reader *take, void *context)
{
    _Alignas(struct nlmsghdr) char bytes[8192];
    int error = 0;
    ssize_t size;

    if (send(socket, request->bytes, request->size, 0) < 0)
        return errno;
    while ((size = recv(socket, bytes, sizeof(bytes), MSG_DONTWAIT)) > 0) {
        for (struct nlmsghdr *message = (void *)bytes; NLMSG_OK(message, size);
             message = NLMSG_NEXT(message, size)) {
            if (message->nlmsg_type == NLMSG_ERROR || message->nlmsg_type == NLMSG_DONE)
                error = error ? error : -*(const int *)NLMSG_DATA(message);
            else if (take)
                take(context, message);
        }
    }
    return error || errno == EAGAIN ? error : errno;
}

static void put_batch_mark(struct request *request, int type)
{
    struct nfgenmsg header = { .res_id = htons(NFNL_SUBSYS_NFTABLES) };

    begin_message(request, type, 0);
    append(request, &header, sizeof(header));
}

/* Each kind of message names its table in its first attribute. */
static void begin_change(struct request *request, const struct dfg_table *table, int type,
                         int flags)
{
    struct nfgenmsg header = { .nfgen_family = NFPROTO_INET };

    if (request->size == 0)
        put_batch_mark(request, NFNL_MSG_BATCH_BEGIN);
    begin_message(request, NFNL_SUBSYS_NFTABLES << 8 | type, flags);
    append(request, &header, sizeof(header));
    put_text(request, NFTA_TABLE_NAME, table->name);
}

static int commit(struct request *request, const struct dfg_table *table)
{
    put_batch_mark(request, NFNL_MSG_BATCH_END);
    return exchange(table->socket, request, NULL, NULL);
}

/* The kernel says EPERM for a table that another process owns, too. */
static bool may_change_firewall(const struct dfg_table *table)
{
    struct request nothing = { 0 };

    put_batch_mark(&nothing, NFNL_MSG_BATCH_BEGIN);
    return commit(&nothing, table) != EPERM;
}

int dfg_table_create(struct dfg_table *out, int port)
{
    struct request request = { 0 };

    out->port = port;
    dfg_format(out->name, sizeof(out->name), "etcd-defrag-%d", port);
    out->socket = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);
    if (out->socket < 0)
        return errno;
    begin_change(&request, out, NFT_MSG_NEWTABLE, NLM_F_CREATE | NLM_F_EXCL);
    put_number(&request, NFTA_TABLE_FLAGS, NFT_TABLE_F_OWNER);
    begin_change(&request, out, NFT_MSG_NEWCHAIN, NLM_F_CREATE);
    put_text(&request, NFTA_CHAIN_NAME, CHAIN);
    put_text(&request, NFTA_CHAIN_TYPE, "nat");

    struct nlattr *hook = begin_nest(&request, NFTA_CHAIN_HOOK);
    put_number(&request, NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT);
    put_number(&request, NFTA_HOOK_PRIORITY, (uint32_t)BEFORE_OTHER_NAT);
    end_nest(&request, hook);

    int error = commit(&request, out);
    if (error == EPERM && may_change_firewall(out))
        error = EEXIST;
    if (error) {
        close(out->socket);
        out->socket = -1;
    }
    return error;
}

/* A rule is a list of expressions. Ours all work on the first register. */
struct expression {
    struct nlattr *element, *data;
};

static struct expression begin_expression(struct request *request, const char *name)
{
    struct nlattr *element = begin_nest(request, NFTA_LIST_ELEM);

    put_text(request, NFTA_EXPR_NAME, name);
    return (struct expression){ element, begin_nest(request, NFTA_EXPR_DATA) };
}

static void end_expression(struct request *request, struct expression expression)
{
    end_nest(request, expression.data);
    end_nest(request, expression.element);
}

static void put_value(struct request *request, int type, const void *value, size_t size)
{
    struct nlattr *nest = begin_nest(request, type);

    put(request, NFTA_DATA_VALUE, value, size);
    end_nest(request, nest);
}

static void compare(struct request *request, enum nft_cmp_ops how, const void *value, size_t size)
{
    struct expression cmp = begin_expression(request, "cmp");

    put_number(request, NFTA_CMP_SREG, NFT_REG_1);
    put_number(request, NFTA_CMP_OP, how);
    put_value(request, NFTA_CMP_DATA, value, size);
    end_expression(request, cmp);
}

static void match_meta(struct request *request, enum nft_meta_keys key, uint8_t value)
{
    struct expression meta = begin_expression(request, "meta");

    put_number(request, NFTA_META_DREG, NFT_REG_1);
    put_number(request, NFTA_META_KEY, key);
    end_expression(request, meta);
    compare(request, NFT_CMP_EQ, &value, sizeof(value));
}

struct field {
    enum nft_payload_bases header;
    uint32_t offset, size;
    uint16_t bits; /* For a field that is only a part of its two bytes. */
};

static void load(struct request *request, struct field field)
{
    struct expression payload = begin_expression(request, "payload");

    put_number(request, NFTA_PAYLOAD_DREG, NFT_REG_1);
    put_number(request, NFTA_PAYLOAD_BASE, field.header);
    put_number(request, NFTA_PAYLOAD_OFFSET, field.offset);
    put_number(request, NFTA_PAYLOAD_LEN, field.size);
    end_expression(request, payload);
    if (!field.bits)
        return;

    struct expression bitwise = begin_expression(request, "bitwise");
    put_number(request, NFTA_BITWISE_SREG, NFT_REG_1);
    put_number(request, NFTA_BITWISE_DREG, NFT_REG_1);
    put_number(request, NFTA_BITWISE_LEN, field.size);
    put_value(request, NFTA_BITWISE_MASK, &(uint16_t){ htons(field.bits) }, field.size);
    put_value(request, NFTA_BITWISE_XOR, &(uint16_t){ 0 }, field.size);
    end_expression(request, bitwise);
}

static void match_number(struct request *request, struct field field, enum nft_cmp_ops how,
                         int value)
{
    load(request, field);
    compare(request, how, &(uint16_t){ htons((uint16_t)value) }, field.size);
}

static void match_ipv4(struct request *request)
{
    static const struct field destination = { NFT_PAYLOAD_NETWORK_HEADER, 16, 4, 0 };
    static const struct field dscp = { NFT_PAYLOAD_NETWORK_HEADER, 0, 2, 0x3f << 2 };

    match_meta(request, NFT_META_NFPROTO, NFPROTO_IPV4);
    load(request, destination);
    compare(request, NFT_CMP_EQ, &(uint32_t){ htonl(INADDR_LOOPBACK) }, destination.size);
    match_number(request, dscp, NFT_CMP_NEQ, DFG_OWN_DSCP << 2);
}

static void match_ipv6(struct request *request)
{
    static const struct field destination = { NFT_PAYLOAD_NETWORK_HEADER, 24, 16, 0 };
    static const struct field dscp = { NFT_PAYLOAD_NETWORK_HEADER, 0, 2, 0x3f << 6 };

    match_meta(request, NFT_META_NFPROTO, NFPROTO_IPV6);
    load(request, destination);
    compare(request, NFT_CMP_EQ, &in6addr_loopback, destination.size);
    match_number(request, dscp, NFT_CMP_NEQ, DFG_OWN_DSCP << 6);
}

/* Where our table is the first to need connection tracking, that takes the next packet of an old
 * connection for a new one. So only a SYN counts. */
static void match_new_connection(struct request *request, int port)
{
    static const struct field destination = { NFT_PAYLOAD_TRANSPORT_HEADER, 2, 2, 0 };
    static const struct field flags = { NFT_PAYLOAD_TRANSPORT_HEADER, 12, 2, SYN | ACK };

    match_meta(request, NFT_META_L4PROTO, IPPROTO_TCP);
    match_number(request, destination, NFT_CMP_EQ, port);
    match_number(request, flags, NFT_CMP_EQ, SYN);
}

static void redirect_to(struct request *request, int port)
{
    struct expression immediate = begin_expression(request, "immediate");

    put_number(request, NFTA_IMMEDIATE_DREG, NFT_REG_1);
    put_value(request, NFTA_IMMEDIATE_DATA, &(uint16_t){ htons((uint16_t)port) }, sizeof(uint16_t));
    end_expression(request, immediate);

    struct expression redir = begin_expression(request, "redir");
    put_number(request, NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1);
    end_expression(request, redir);
}

int dfg_table_redirect(const struct dfg_table *table, enum dfg_loopback loopback, int relay_port)
{
    struct request request = { 0 };

    begin_change(&request, table, NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_APPEND);
    put_text(&request, NFTA_RULE_CHAIN, CHAIN);

    struct nlattr *expressions = begin_nest(&request, NFTA_RULE_EXPRESSIONS);
    if (loopback == DFG_IPV4)
        match_ipv4(&request);
    else
        match_ipv6(&request);
    match_new_connection(&request, table->port);
    redirect_to(&request, relay_port);
    end_nest(&request, expressions);
    return commit(&request, table);
}

/* The rules stay, behind one that accepts everything. If they were the last to need connection
 * tracking, deleting them would end it, and with it the connections through the relay. */
int dfg_table_bypass(const struct dfg_table *table)
{
    struct request request = { 0 };

    begin_change(&request, table, NFT_MSG_NEWRULE, NLM_F_CREATE);
    put_text(&request, NFTA_RULE_CHAIN, CHAIN);

    struct nlattr *expressions = begin_nest(&request, NFTA_RULE_EXPRESSIONS);
    struct expression immediate = begin_expression(&request, "immediate");
    put_number(&request, NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT);

    struct nlattr *data = begin_nest(&request, NFTA_IMMEDIATE_DATA);
    struct nlattr *verdict = begin_nest(&request, NFTA_DATA_VERDICT);
    put_number(&request, NFTA_VERDICT_CODE, NF_ACCEPT);
    end_nest(&request, verdict);
    end_nest(&request, data);
    end_expression(&request, immediate);
    end_nest(&request, expressions);
    return commit(&request, table);
}

int dfg_sockets_open(void)
{
    return socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
}

static int ask(int diag, int type, int flags, const struct dfg_tcp_socket *about, reader *take,
               void *context)
{
    struct request request = { 0 };
    struct inet_diag_req_v2 question = {
        .sdiag_family = about->family,
        .sdiag_protocol = IPPROTO_TCP,
        .idiag_ext =
            1 << (INET_DIAG_INFO - 1) | 1 << (INET_DIAG_TOS - 1) | 1 << (INET_DIAG_TCLASS - 1),
        .idiag_states = 1 << (about->listening ? LISTENING : ESTABLISHED),
        .id = about->id,
    };

    begin_message(&request, type, flags);
    append(&request, &question, sizeof(question));
    return exchange(diag, &request, take, context);
}

/* An IPv6 socket may be connected to a mapped IPv4 address, or listen on both families. */
static void read_address(struct dfg_tcp_socket *out, bool only_ipv6)
{
    struct in6_addr address;

    memcpy(&address, out->listening ? out->id.idiag_src : out->id.idiag_dst, sizeof(address));

    bool any = out->listening && IN6_IS_ADDR_UNSPECIFIED(&address);
    uint32_t loopback = htonl(INADDR_LOOPBACK);
    if (out->family == AF_INET) {
        out->at[DFG_IPV4] = any || address.s6_addr32[0] == loopback;
        return;
    }
    out->at[DFG_IPV4] =
        (any && !only_ipv6) || (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr32[3] == loopback);
    out->at[DFG_IPV6] = any || IN6_IS_ADDR_LOOPBACK(&address);
}

static void read_traffic(struct dfg_tcp_socket *out, const void *value, size_t size)
{
    struct tcp_info info = { 0 };

    memcpy(&info, value, size < sizeof(info) ? size : sizeof(info));
    out->sent = info.tcpi_bytes_sent;
    out->received = info.tcpi_bytes_received;
    out->quiet_ms = info.tcpi_last_data_sent < info.tcpi_last_data_recv ? info.tcpi_last_data_sent
                                                                        : info.tcpi_last_data_recv;
}

static void read_socket(void *context, const struct nlmsghdr *message)
{
    const struct inet_diag_msg *found = NLMSG_DATA(message);
    const char *end = (const char *)message + message->nlmsg_len;
    struct dfg_tcp_socket *out = context;
    bool only_ipv6 = false;

    *out = (struct dfg_tcp_socket){ .family = found->idiag_family,
                                    .id = found->id,
                                    .listening = found->idiag_state == LISTENING,
                                    .owner.user = found->idiag_uid };
    for (const char *at = (const char *)(found + 1); at < end;) {
        const struct nlattr *attribute = (const void *)at;
        const uint8_t *value = (const void *)(attribute + 1);

        if (attribute->nla_type == INET_DIAG_INFO)
            read_traffic(out, value, attribute->nla_len - sizeof(*attribute));
        else if (attribute->nla_type == INET_DIAG_TOS || attribute->nla_type == INET_DIAG_TCLASS)
            out->ours |= *value >> 2 == DFG_OWN_DSCP;
        else if (attribute->nla_type == INET_DIAG_CGROUP_ID)
            memcpy(&out->owner.cgroup, value, sizeof(out->owner.cgroup));
        else if (attribute->nla_type == INET_DIAG_SKV6ONLY)
            only_ipv6 = *value;
        at += NLMSG_ALIGN(attribute->nla_len);
    }
    if (found->idiag_rqueue || found->idiag_wqueue)
        out->quiet_ms = 0;
    read_address(out, only_ipv6);
}

struct visitor {
    void (*visit)(void *, const struct dfg_tcp_socket *);
    void *context;
};

static void visit_if_loopback(void *context, const struct nlmsghdr *message)
{
    const struct visitor *visitor = context;
    struct dfg_tcp_socket socket;

    read_socket(&socket, message);
    if (socket.at[DFG_IPV4] || socket.at[DFG_IPV6])
        visitor->visit(visitor->context, &socket);
}

int dfg_sockets_list(int diag, int port, void (*visit)(void *, const struct dfg_tcp_socket *),
                     void *context)
{
    uint16_t number = htons((uint16_t)port);
    const struct dfg_tcp_socket patterns[] = {
        { .family = AF_INET, .listening = true, .id.idiag_sport = number },
        { .family = AF_INET6, .listening = true, .id.idiag_sport = number },
        { .family = AF_INET, .id.idiag_dport = number },
        { .family = AF_INET6, .id.idiag_dport = number },
    };
    struct visitor visitor = { visit, context };
    int error = 0;

    for (size_t i = 0; i < DFG_COUNT(patterns) && !error; i++)
        error =
            ask(diag, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, &patterns[i], visit_if_loopback, &visitor);
    return error;
}

static struct dfg_tcp_socket between(enum dfg_loopback loopback, int from_port, int to_port)
{
    struct dfg_tcp_socket socket = {
        .family = loopback == DFG_IPV4 ? AF_INET : AF_INET6,
        .id = { .idiag_sport = htons((uint16_t)from_port),
                .idiag_dport = htons((uint16_t)to_port),
                .idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } },
    };

    if (loopback == DFG_IPV4)
        socket.id.idiag_src[0] = socket.id.idiag_dst[0] = htonl(INADDR_LOOPBACK);
    else
        socket.id.idiag_src[3] = socket.id.idiag_dst[3] = htonl(1);
    return socket;
}

int dfg_socket_refresh(struct dfg_tcp_socket *socket, int diag)
{
    int error = ask(diag, SOCK_DIAG_BY_FAMILY, 0, socket, read_socket, socket);

    /* Without such a connection, the kernel falls back on the port's listener. */
    return !error && socket->listening ? ENOENT : error;
}

int dfg_socket_find(struct dfg_tcp_socket *out, int diag, enum dfg_loopback loopback, int from_port,
                    int to_port)
{
    *out = between(loopback, from_port, to_port);
    return dfg_socket_refresh(out, diag);
}

int dfg_socket_abort(const struct dfg_tcp_socket *socket, int diag)
{
    return ask(diag, SOCK_DESTROY, 0, socket, NULL, NULL);
}

int dfg_sockets_can_abort(int diag)
{
    struct dfg_tcp_socket impossible = between(DFG_IPV4, 0, 0);
    int error = dfg_socket_abort(&impossible, diag);

    return error == ENOENT ? 0 : error;
}
