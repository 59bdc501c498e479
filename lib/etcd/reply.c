/* Checks that a decoded reply is possible, and matches its request. */
#include "etcd/reply.h"

#include "core/cluster.h"
#include "util/text.h"

#include <string.h>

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
