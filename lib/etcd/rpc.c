/* Encodes requests, and decodes and checks replies: over gRPC, the gateway and /metrics. */
#include "etcd/rpc.h"

#include "core/cluster.h"
#include "etcd/message_json.h"
#include "util/json.h"
#include "util/text.h"
#include "util/units.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Parses Prometheus text, and keeps the samples that we use. */

/* The sample's value, or 0. Read as a quantity: exactly, and in any locale. */
static int64_t value_of(const char *line)
{
    const char *value = strrchr(line, ' ');
    int64_t number = 0;

    return value && dfg_parse_quantity(&number, value + 1) ? number : 0;
}

/* A sample's value where it counts something, and kept small enough to be added up. */
static int64_t count_of(const char *line)
{
    int64_t value = value_of(line);

    return value > 0 && value <= UINT32_MAX ? value : 0;
}

/* A call is in flight from when it is counted as started until it is counted as handled. */
static void read_calls(Dfg__Metrics *metrics, const char *line)
{
    bool started = dfg_starts_with(line, "grpc_server_started_total{");

    if (!started && !dfg_starts_with(line, "grpc_server_handled_total{"))
        return;
    if (strstr(line, "grpc_method=\"Snapshot\""))
        metrics->snapshots_in_flight += started ? count_of(line) : -count_of(line);
    else if (strstr(line, "grpc_method=\"Defragment\""))
        *(started ? &metrics->defrags_received : &metrics->defrags_answered) += count_of(line);
}

static void read_peer(Dfg__Metrics *metrics, const char *line)
{
    static const char label[] = "Remote=\"";
    const char *remote = strstr(line, label);

    if (remote && value_of(line) == 1 && metrics->n_active_peers < DFG_MAX_MEMBERS)
        metrics->active_peers[metrics->n_active_peers++] =
            strtoull(remote + strlen(label), NULL, 16);
}

static void read_line(Dfg__Metrics *metrics, const char *line)
{
    /* Most of a page's lines are these. */
    if (dfg_starts_with(line, "grpc_server_"))
        read_calls(metrics, line);
    else if (dfg_starts_with(line, "etcd_server_quota_backend_bytes "))
        metrics->quota = value_of(line);
    else if (dfg_starts_with(line, "etcd_disk_defrag_inflight "))
        metrics->defrag_running = count_of(line) > 0;
    else if (dfg_starts_with(line, "etcd_network_snapshot_send_inflights_total{"))
        metrics->snapshots_in_flight += count_of(line);
    else if (dfg_starts_with(line, "etcd_debugging_mvcc_keys_total "))
        metrics->keys = count_of(line);
    else if (dfg_starts_with(line, "process_start_time_seconds "))
        metrics->started_at = count_of(line);
    else if (dfg_starts_with(line, "etcd_network_active_peers{"))
        read_peer(metrics, line);
}

Dfg__Metrics *dfg_metrics_page_read(const char *page)
{
    Dfg__Metrics *metrics = malloc(sizeof(*metrics));
    uint64_t *peers = calloc(DFG_MAX_MEMBERS, sizeof(*peers));

    if (!metrics || !peers) {
        free(metrics);
        free(peers);
        return NULL;
    }
    dfg__metrics__init(metrics);
    metrics->active_peers = peers;
    for (size_t length; *page; page += length + (page[length] != '\0')) {
        char line[256] = "";

        length = strcspn(page, "\r\n");
        if (length < sizeof(line) && *page != '#')
            read_line(metrics, memcpy(line, page, length));
    }
    return metrics;
}

/* Encodes requests and decodes replies and errors, for gRPC and for the JSON gateway. */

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

/* Checks that a decoded reply is possible, and matches its request. */

/* A million writes a second for 35 years. Sums and small multiples of it cannot overflow. */
#define MAX_COUNT (INT64_C(1) << 50)
/* etcd grants none for longer. */
#define MAX_LEASE_SECONDS INT64_C(9000000000)

const Dfg__Header *dfg_reply_header(const struct dfg_call *call)
{
    const ProtobufCMessage *reply = call->reply;
    const ProtobufCFieldDescriptor *field =
        reply ? protobuf_c_message_descriptor_get_field_by_name(reply->descriptor, "header") : NULL;

    return field ? *(Dfg__Header *const *)((const char *)reply + field->offset) : NULL;
}

const Dfg__Member *dfg_find_listed(const Dfg__MemberList *list, uint64_t id)
{
    for (size_t i = 0; i < list->n_members; i++)
        if (list->members[i]->id == id)
            return list->members[i];
    return NULL;
}

static bool is_count(int64_t number)
{
    return number >= 0 && number <= MAX_COUNT;
}

/* Each of these returns what is wrong, or NULL. */

static const char *header_flaw(const Dfg__Header *header)
{
    if (!header || !header->member_id)
        return "its reply names no member";
    return is_count(header->revision) ? NULL : "it reports a revision that cannot be";
}

static const char *member_list_flaw(const Dfg__MemberList *list)
{
    bool any_voter = false;

    if (list->n_members > DFG_MAX_MEMBERS)
        return "it lists more than 32 members";
    if (list->n_members == 0 && !list->header)
        return "it is not etcd, or is a grpc-proxy: it lists no members";
    if (!list->header || !list->header->member_id || list->n_members == 0 ||
        dfg_find_listed(list, 0))
        return "it is a grpc-proxy or another stand-in for etcd: its members have no IDs";
    for (size_t i = 0; i < list->n_members; i++) {
        if (dfg_find_listed(list, list->members[i]->id) != list->members[i])
            return "it lists a member twice";
        any_voter |= !list->members[i]->islearner;
    }
    return any_voter ? header_flaw(list->header) : "it lists no voting member";
}

static int compare_keys(ProtobufCBinaryData one, ProtobufCBinaryData other)
{
    size_t common = one.len < other.len ? one.len : other.len;
    int order = common > 0 ? memcmp(one.data, other.data, common) : 0;

    return order != 0 ? order : (one.len > other.len) - (one.len < other.len);
}

/* An empty end asks for one key, and an end of one zero byte for all that follow. */
static bool was_asked_for(ProtobufCBinaryData key, const Dfg__RangeRequest *request)
{
    ProtobufCBinaryData end = request->range_end;

    if (end.len == 0)
        return compare_keys(key, request->key) == 0;
    return compare_keys(key, request->key) >= 0 &&
           ((end.len == 1 && end.data[0] == 0) || compare_keys(key, end) < 0);
}

static const char *range_flaw(const Dfg__Range *range, const Dfg__RangeRequest *request)
{
    if (!is_count(range->count))
        return "it reports a number of keys that cannot be";
    if (request->limit > 0 && range->n_kvs > (uint64_t)request->limit)
        return "it sent more keys than we asked for";
    for (size_t i = 0; i < range->n_kvs; i++) {
        const Dfg__KeyValue *pair = range->kvs[i];

        if (pair->key.len == 0 || !was_asked_for(pair->key, request))
            return "it sent a key that we did not ask for";
        if (!is_count(pair->mod_revision) || !is_count(pair->version))
            return "it reports a revision that cannot be";
    }
    return header_flaw(range->header);
}

static const char *lease_flaw(const Dfg__Lease *lease)
{
    return lease->ttl <= MAX_LEASE_SECONDS && lease->grantedttl <= MAX_LEASE_SECONDS
               ? NULL
               : "it reports a lease that cannot be";
}

static const char *flaw_of(const struct dfg_call *call)
{
    if (!call->reply)
        return "its reply is missing";
    switch (call->rpc) {
    case DFG_RPC_MEMBER_LIST:
        return member_list_flaw(call->reply);
    case DFG_RPC_RANGE:
        return range_flaw(call->reply, call->request);
    case DFG_RPC_LEASE_TIME:
        return lease_flaw(call->reply);
    case DFG_RPC_STATUS:
    case DFG_RPC_TXN:
        return header_flaw(dfg_reply_header(call));
    default:
        return NULL; /* etcd leaves the header out of some, and we read it in none. */
    }
}

void dfg_reply_validate(struct dfg_call *call)
{
    const char *flaw = call->fault ? NULL : flaw_of(call);

    if (flaw) {
        /* Whatever we asked it to change may have been changed. */
        call->fault = call->rpc == DFG_RPC_MEMBER_LIST ? DFG_FAULT_REFUSED : DFG_FAULT_UNCERTAIN;
        call->remedy = call->rpc == DFG_RPC_MEMBER_LIST ? DFG_GIVE_A_VOTER : NULL;
        dfg_format(call->cause, sizeof(call->cause), "%s", flaw);
    }
    if (call->fault) {
        protobuf_c_message_free_unpacked(call->reply, NULL);
        call->reply = NULL;
    }
}
