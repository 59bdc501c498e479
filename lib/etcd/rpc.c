/* Encodes requests and decodes replies and errors, for gRPC and for the JSON gateway. */
#include "etcd/rpc.h"

#include "etcd/message_json.h"
#include "etcd/metrics_page.h"
#include "util/json_path.h"
#include "util/text.h"
#include "util/units.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FRAME_HEADER 5
#define MAX_REPLY (64 * DFG_KIB)
#define MAX_LIST (256 * DFG_KIB) /* Of members or keys. */
#define MAX_METRICS (8 * DFG_MIB)
#define PARSED_PER_BYTE 4
#define MALLOC_OVERHEAD 16
#define TELLING_PART 8 /* Bytes of a token. */

#define GRPC(path) "/etcdserverpb." path
#define REPLY(type) &dfg__##type##__descriptor

static const struct {
    const char *grpc, *gateway;
    const ProtobufCMessageDescriptor *reply;
} rpcs[] = {
    [DFG_RPC_STATUS] = { GRPC("Maintenance/Status"), "/v3/maintenance/status", REPLY(status) },
    [DFG_RPC_MEMBER_LIST] = { GRPC("Cluster/MemberList"), "/v3/cluster/member/list",
                              REPLY(member_list) },
    [DFG_RPC_RANGE] = { GRPC("KV/Range"), "/v3/kv/range", REPLY(range) },
    [DFG_RPC_TXN] = { GRPC("KV/Txn"), "/v3/kv/txn", REPLY(txn) },
    [DFG_RPC_DELETE] = { GRPC("KV/DeleteRange"), "/v3/kv/deleterange", REPLY(deleted) },
    [DFG_RPC_ALARM] = { GRPC("Maintenance/Alarm"), "/v3/maintenance/alarm", REPLY(done) },
    [DFG_RPC_DEFRAGMENT] = { GRPC("Maintenance/Defragment"), "/v3/maintenance/defragment",
                             REPLY(done) },
    [DFG_RPC_MOVE_LEADER] = { GRPC("Maintenance/MoveLeader"), "/v3/maintenance/transfer-leadership",
                              REPLY(done) },
    [DFG_RPC_COMPACT] = { GRPC("KV/Compact"), "/v3/kv/compaction", REPLY(done) },
    [DFG_RPC_LEASE_GRANT] = { GRPC("Lease/LeaseGrant"), "/v3/lease/grant", REPLY(lease) },
    [DFG_RPC_LEASE_RENEW] = { GRPC("Lease/LeaseKeepAlive"), "/v3/lease/keepalive", REPLY(lease) },
    [DFG_RPC_LEASE_REVOKE] = { GRPC("Lease/LeaseRevoke"), "/v3/lease/revoke", REPLY(done) },
    [DFG_RPC_LEASE_TIME] = { GRPC("Lease/LeaseTimeToLive"), "/v3/lease/timetolive", REPLY(lease) },
    [DFG_RPC_LEASE_LIST] = { GRPC("Lease/LeaseLeases"), "/v3/lease/leases", REPLY(lease_list) },
    [DFG_RPC_ROLE_LIST] = { GRPC("Auth/RoleList"), "/v3/auth/role/list", REPLY(done) },
    [DFG_RPC_LOGIN] = { GRPC("Auth/Authenticate"), "/v3/auth/authenticate", REPLY(login) },
    [DFG_RPC_SNAPSHOT] = { GRPC("Maintenance/Snapshot"), "/v3/maintenance/snapshot",
                           REPLY(snapshot) },
    [DFG_RPC_METRICS] = { "/metrics", "/metrics", REPLY(metrics) },
};

const char *dfg_rpc_name(enum dfg_rpc rpc)
{
    return strrchr(rpcs[rpc].grpc, '/') + 1;
}

static size_t reply_bound(enum dfg_rpc rpc, size_t wanted)
{
    if (wanted)
        return wanted;
    if (rpc == DFG_RPC_METRICS)
        return MAX_METRICS;
    return rpc == DFG_RPC_MEMBER_LIST || rpc == DFG_RPC_RANGE ? MAX_LIST : MAX_REPLY;
}

static char *encode_frame(size_t *size, const ProtobufCMessage *message)
{
    size_t length = protobuf_c_message_get_packed_size(message);
    uint32_t big_endian = htonl((uint32_t)length);
    char *frame = calloc(1, FRAME_HEADER + length);

    if (!frame)
        return NULL;
    memcpy(frame + 1, &big_endian, sizeof(big_endian));
    protobuf_c_message_pack(message, (uint8_t *)frame + FRAME_HEADER);
    *size = FRAME_HEADER + length;
    return frame;
}

static char *encode_json(size_t *size, const ProtobufCMessage *message)
{
    cJSON *json = dfg_message_to_json(message);
    char *text = json ? cJSON_PrintUnformatted(json) : NULL;

    cJSON_Delete(json);
    *size = text ? strlen(text) : 0;
    return text;
}

struct dfg_transfer *dfg_rpc_send(struct dfg_http *http, struct dfg_http_request request,
                                  enum dfg_transport transport, enum dfg_rpc rpc,
                                  const ProtobufCMessage *message, const char *token)
{
    static const Dfg__Empty empty = DFG__EMPTY__INIT;
    bool grpc = transport == DFG_GRPC;
    char *credential = NULL;

    request.path = grpc ? rpcs[rpc].grpc : rpcs[rpc].gateway;
    request.max_reply = reply_bound(rpc, request.max_reply);
    request.method = rpc == DFG_RPC_METRICS ? "GET" : "POST";
    if (rpc == DFG_RPC_METRICS)
        return dfg_http_start(http, &request);

    /* Bare, since older etcd versions do not strip "Bearer ". */
    if (token && asprintf(&credential, "%s: %s", grpc ? "token" : "Authorization", token) < 0)
        return NULL;

    const char *grpc_headers[] = { "content-type: application/grpc", "te: trailers", credential,
                                   NULL };
    const char *json_headers[] = { "Content-Type: application/json", credential, NULL };
    char *body =
        (grpc ? encode_frame : encode_json)(&request.body_size, message ? message : &empty.base);

    request.body = body;
    request.headers = grpc ? grpc_headers : json_headers;
    request.version = grpc ? DFG_HTTP_GRPC : DFG_HTTP_ANY;

    struct dfg_transfer *transfer = body ? dfg_http_start(http, &request) : NULL;
    if (body)
        explicit_bzero(body, request.body_size);
    free(body);
    dfg_free_secret(credential);
    return transfer;
}

#define SET_FAULT(call, kind, ...)                                                                 \
    ((call)->fault = (kind), dfg_format((call)->cause, sizeof((call)->cause), __VA_ARGS__))

static void read_error(struct dfg_call *out, int64_t code, const char *message)
{
    enum dfg_fault fault = dfg_fault_of_error(code, message);

    if (fault == DFG_FAULT_OTHER_PROTOCOL)
        SET_FAULT(out, fault, "it is not etcd (%.200s)", message);
    else
        SET_FAULT(out, fault, "%.300s", message);
}

static void accept_reply(struct dfg_call *out, void *reply)
{
    out->reply = reply;
    if (!reply)
        SET_FAULT(out, DFG_FAULT_OTHER_PROTOCOL, "it is not etcd (its reply is malformed)");
}

/* Two bytes on the wire can make an entry that takes a hundred in memory. */
static size_t parsed_bound(const struct dfg_call *call, enum dfg_rpc rpc)
{
    return PARSED_PER_BYTE * reply_bound(rpc, call->max_reply);
}

static void refuse_parsed_size(struct dfg_call *out, enum dfg_rpc rpc)
{
    SET_FAULT(out, DFG_FAULT_TOO_BIG, "its reply is larger than %s once parsed",
              DFG_SIZE((int64_t)parsed_bound(out, rpc)));
}

static void read_non_etcd_reply(struct dfg_call *out, long http_status, const char *body)
{
    if (strstr(body, "CommonName of client")) {
        SET_FAULT(out, DFG_FAULT_OTHER_PROTOCOL,
                  "the gateway refuses a certificate that names a user");
        out->remedy = "Use --transport=grpc.";
    } else if (strstr(body, "HTTP request to an HTTPS server")) {
        SET_FAULT(out, DFG_FAULT_OTHER_PROTOCOL, "it speaks TLS");
    } else if (http_status >= 502 && http_status <= 504) {
        SET_FAULT(out, DFG_FAULT_UNCERTAIN, "a proxy in front of it says HTTP %ld", http_status);
    } else {
        SET_FAULT(out, DFG_FAULT_OTHER_PROTOCOL, "it does not answer as etcd does (HTTP %ld)",
                  http_status);
    }
}

static void read_gateway_error(struct dfg_call *out, const cJSON *error)
{
    const cJSON *code = cJSON_GetObjectItemCaseSensitive(error, "code");
    const char *message = dfg_get_string(error, "message");
    double number = cJSON_IsNumber(code) ? code->valuedouble : 0;
    int64_t status = number >= 1 && number <= 16 ? (int64_t)number : 0;

    if (dfg_fault_is_gateways_own(status, message)) {
        SET_FAULT(out, DFG_FAULT_OTHER_PROTOCOL,
                  "its gateway cannot reach it, as when its certificate lacks the clientAuth usage "
                  "(%.200s)",
                  message);
        out->remedy = "Use --transport=grpc.";
        return;
    }
    read_error(out, status, message);
}

void dfg_rpc_read_gateway(struct dfg_call *out, enum dfg_rpc rpc, long http_status,
                          const char *body, size_t size)
{
    if (dfg_json_parsed_size(body, size) > parsed_bound(out, rpc)) {
        refuse_parsed_size(out, rpc);
        return;
    }

    cJSON *json = dfg_json_parse(body, size);
    /* A streaming call wraps each reply and each error. */
    const cJSON *result = cJSON_GetObjectItemCaseSensitive(json, "result");
    const cJSON *wrapped = cJSON_GetObjectItemCaseSensitive(json, "error");
    const cJSON *error = cJSON_IsObject(wrapped) ? wrapped : http_status != 200 ? json : NULL;
    const char *message = dfg_get_string(error, "message");

    if (*message && strcmp(message, "Not Found") != 0)
        read_gateway_error(out, error);
    else if (!error && http_status == 200 && cJSON_IsObject(json))
        accept_reply(out, dfg_message_from_json(rpcs[rpc].reply, result ? result : json));
    else
        read_non_etcd_reply(out, http_status, body);
    cJSON_Delete(json);
}

struct budget {
    size_t spent, limit;
};

static void *allocate_within(void *context, size_t size)
{
    struct budget *budget = context;

    budget->spent += size + MALLOC_OVERHEAD;
    return budget->spent <= budget->limit ? malloc(size) : NULL;
}

static void release(void *context, void *pointer)
{
    (void)context;
    free(pointer);
}

static void unpack(struct dfg_call *out, enum dfg_rpc rpc, const char *data, size_t size)
{
    struct budget budget = { .limit = parsed_bound(out, rpc) };
    ProtobufCAllocator allocator = { allocate_within, release, &budget };

    accept_reply(
        out, protobuf_c_message_unpack(rpcs[rpc].reply, &allocator, size, (const uint8_t *)data));
    if (!out->reply && budget.spent > budget.limit)
        refuse_parsed_size(out, rpc);
}

void dfg_rpc_read_grpc(struct dfg_call *out, enum dfg_rpc rpc, const char *status,
                       const char *message, const char *body, size_t size)
{
    char words[1024];
    uint32_t length = 0;

    if (strcmp(status, "0") != 0) {
        snprintf(words, sizeof(words), "%s", message && *message ? message : "an unnamed error");
        dfg_http_unescape(words);
        read_error(out, strtol(status, NULL, 10), words);
        return;
    }
    if (size >= FRAME_HEADER)
        memcpy(&length, body + 1, sizeof(length));
    if (size >= FRAME_HEADER && body[0] == 0 && ntohl(length) <= size - FRAME_HEADER)
        unpack(out, rpc, body + FRAME_HEADER, ntohl(length));
    else
        accept_reply(out, NULL);
}

static void read_transfer_fault(struct dfg_call *out, const struct dfg_transfer *transfer)
{
    SET_FAULT(out, dfg_fault_of_transfer(transfer), "%s", transfer->cause);
    out->remedy = transfer->remedy;
}

/* Whether the cause may hold the server's words. libcurl quotes a header that it cannot parse. */
static bool may_quote_server(const struct dfg_call *call, const struct dfg_transfer *transfer)
{
    return call->fault &&
           (transfer->fault == DFG_HTTP_BROKEN || dfg_transfer_header(transfer, "grpc-message") ||
            (transfer->fault == DFG_HTTP_OK && memchr(transfer->body, '{', transfer->body_size)));
}

static void withhold_quote(struct dfg_call *call, const char *otherwise)
{
    const char *words = dfg_fault_own_words(call->cause);

    dfg_format(call->cause, sizeof(call->cause), "%s", words ? words : otherwise);
}

/* A part counts too, since the server may have cut the token short, or escaped some of it. */
static bool repeats_part_of(const char *text, const char *token)
{
    for (size_t at = 0; at + TELLING_PART <= strlen(token); at++)
        if (memmem(text, strlen(text), token + at, TELLING_PART))
            return true;
    return false;
}

void dfg_rpc_hide_token(struct dfg_call *call, const char *token)
{
    if (call->fault && token && repeats_part_of(call->cause, token))
        withhold_quote(call, "its error repeats our token, and is not shown");
}

void dfg_rpc_receive(struct dfg_call *out, const struct dfg_transfer *transfer,
                     enum dfg_transport transport, enum dfg_rpc rpc)
{
    const char *status = dfg_transfer_header(transfer, "grpc-status");
    /* After an error in its headers, a server may reset the stream. The error still stands. */
    bool refused = transport == DFG_GRPC && status && strcmp(status, "0") != 0;

    out->fault = DFG_FAULT_NONE;
    out->cause[0] = '\0';
    out->remedy = NULL;
    if (transfer->fault != DFG_HTTP_OK && !refused)
        read_transfer_fault(out, transfer);
    else if (rpc == DFG_RPC_METRICS && transfer->status == 200)
        accept_reply(out, dfg_metrics_page_read(transfer->body));
    else if (rpc != DFG_RPC_METRICS && transport == DFG_GATEWAY)
        dfg_rpc_read_gateway(out, rpc, transfer->status, transfer->body, transfer->body_size);
    else if (rpc != DFG_RPC_METRICS && status)
        dfg_rpc_read_grpc(out, rpc, status, dfg_transfer_header(transfer, "grpc-message"),
                          transfer->body, transfer->body_size);
    else
        read_non_etcd_reply(out, transfer->status, transfer->body);
    /* Whatever answers there may quote the request, in any encoding. */
    if (rpc == DFG_RPC_LOGIN && may_quote_server(out, transfer))
        withhold_quote(out, "it refused the login, in words that are not etcd's");
}
