/* How a member of the model answers, after what real ones were seen to do. */
#include "sim.h"

#include "etcd/keys.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct model *const model = &sim.model;

Dfg__Header header_of(const struct node *node)
{
    Dfg__Header header = DFG__HEADER__INIT;

    header.cluster_id = CLUSTER_ID;
    header.member_id = node->id;
    header.revision = model->revision;
    return header;
}

ProtobufCMessage *copy_message(const ProtobufCMessage *message)
{
    uint8_t wire[4096];

    return protobuf_c_message_unpack(message->descriptor, NULL,
                                     protobuf_c_message_pack(message, wire), wire);
}

#define REPLY(request, message)                                                                    \
    do {                                                                                           \
        Dfg__Header header = header_of((request)->node);                                           \
        (message).header = &header;                                                                \
        (request)->reply = copy_message(&(message).base);                                          \
    } while (0)

static void reply_done(struct request *request)
{
    Dfg__Done done = DFG__DONE__INIT;

    REPLY(request, done);
}

static void list_members(struct request *request)
{
    Dfg__Member members[MAX_NODES];
    Dfg__Member *listed[MAX_NODES];
    char *urls[MAX_NODES][2];
    Dfg__MemberList list = DFG__MEMBER_LIST__INIT;

    EACH_NODE (node) {
        size_t at = list.n_members++;

        dfg__member__init(listed[at] = &members[at]);
        urls[at][0] = BALANCER;
        urls[at][1] = node->url;
        members[at].id = node->id;
        members[at].name = node->name;
        members[at].islearner = node->learner;
        members[at].clienturls = urls[at] + !model->balanced;
        members[at].n_clienturls = 1 + model->balanced;
    }
    list.members = listed;
    REPLY(request, list);
}

static void tell_status(struct request *request)
{
    Dfg__Status status = DFG__STATUS__INIT;
    char texts[MAX_NODES][64];
    char *errors[MAX_NODES + 1];

    for (int i = 0; i < model->count; i++) {
        if (model->nodes[i].alarmed) {
            snprintf(texts[i], sizeof(texts[i]), "memberID:%" PRIu64 " alarm:NOSPACE ",
                     model->nodes[i].id);
            errors[status.n_errors++] = texts[i];
        }
    }
    if (model->corrupt_since != NEVER)
        errors[status.n_errors++] = "memberID:1 alarm:CORRUPT ";
    status.errors = errors;
    status.version = (char *)model->version;
    status.leader = model->leader ? model->leader->id : 0;
    status.dbsize = request->node->size;
    status.dbsizeinuse = request->node->in_use;
    status.dbsizequota = QUOTA;
    REPLY(request, status);
}

static void tell_metrics(struct request *request)
{
    const struct node *node = request->node;
    Dfg__Metrics metrics = DFG__METRICS__INIT;
    uint64_t peers[MAX_NODES];

    if (model->metrics == NO_METRICS) {
        request->fault = DFG_FAULT_REFUSED;
        return;
    }
    EACH_NODE (peer)
        if (peer != node && !is_down(peer))
            peers[metrics.n_active_peers++] = peer->id;
    metrics.active_peers = peers;
    metrics.quota = QUOTA;
    metrics.started_at = node->started_at;
    metrics.snapshots_in_flight = is_on(node->snapshot);
    metrics.defrag_running = is_on(node->copying);
    metrics.defrags_received = node->defrags_received;
    metrics.defrags_answered = node->defrags_received - is_frozen(node);
    request->reply = copy_message(&metrics.base);
}

static void read_sweep_key(struct request *request)
{
    Dfg__KeyValue pair = DFG__KEY_VALUE__INIT;
    Dfg__Range range = DFG__RANGE__INIT;

    pair.key = DFG_BYTES(DFG_SWEEP_KEY);
    pair.value = (ProtobufCBinaryData){ strlen(model->sweep.value), (uint8_t *)model->sweep.value };
    pair.mod_revision = model->sweep.revision;
    range.kvs = (Dfg__KeyValue *[]){ &pair };
    range.n_kvs = model->sweep.revision > 0;
    REPLY(request, range);
}

static bool is_sweep_key(ProtobufCBinaryData name)
{
    return name.len == strlen(DFG_SWEEP_KEY) && memcmp(name.data, DFG_SWEEP_KEY, name.len) == 0;
}

enum { FIXED_KEYS = 4, RUNNER_KEYS = FIXED_KEYS + MAX_NODES, KEY_NAME_SIZE = 64 };

static struct key *runner_key(char name[KEY_NAME_SIZE], int index)
{
    static const char *const names[] = { DFG_INFLIGHT_KEY, DFG_HANDOVER_KEY, DFG_DRAINED_KEY,
                                         DFG_LOCK_KEY };
    struct key *const keys[] = { &model->inflight, &model->handover, &model->drained,
                                 &model->lock };

    if (index < FIXED_KEYS) {
        strcpy(name, names[index]);
        return keys[index];
    }
    if (index - FIXED_KEYS < model->count)
        snprintf(name, KEY_NAME_SIZE, DFG_KILLED_KEYS "%" PRIx64,
                 model->nodes[index - FIXED_KEYS].id);
    return &model->killed[index - FIXED_KEYS];
}

/* The model has no keys but ours, and cannot say what else fills it. */
static void read_keys(struct request *request)
{
    char names[RUNNER_KEYS][KEY_NAME_SIZE];
    Dfg__KeyValue pairs[RUNNER_KEYS];
    Dfg__KeyValue *listed[RUNNER_KEYS];
    Dfg__Range range = DFG__RANGE__INIT;

    if (((const Dfg__RangeRequest *)request->message)->serializable) {
        request->fault = DFG_FAULT_REFUSED;
        return;
    }
    if (sim.rewrites_inflight)
        model->inflight = (struct key){ .revision = ++model->revision };
    for (int i = 0; i < FIXED_KEYS + model->count; i++) {
        const struct key *key = runner_key(names[i], i);

        if (!key->revision)
            continue;
        dfg__key_value__init(listed[range.n_kvs++] = &pairs[i]);
        pairs[i].key = (ProtobufCBinaryData){ strlen(names[i]), (uint8_t *)names[i] };
        pairs[i].value = (ProtobufCBinaryData){ strlen(key->value), (uint8_t *)key->value };
        pairs[i].lease = key->lease;
        pairs[i].mod_revision = key->revision;
    }
    range.kvs = listed;
    REPLY(request, range);
}

static void list_leases(struct request *request)
{
    Dfg__LeaseRequest leases[MAX_LEASES];
    Dfg__LeaseRequest *listed[MAX_LEASES];
    Dfg__LeaseList list = DFG__LEASE_LIST__INIT;

    for (int i = 0; i < MAX_LEASES; i++) {
        if (model->leases[i].id) {
            dfg__lease_request__init(listed[list.n_leases++] = &leases[i]);
            leases[i].id = model->leases[i].id;
        }
    }
    list.leases = listed;
    REPLY(request, list);
}

static void tell_lease_time(struct request *request)
{
    int slot = find_lease(((const Dfg__LeaseRequest *)request->message)->id);
    Dfg__Lease lease = DFG__LEASE__INIT;

    lease.ttl = slot < 0 ? -1 : (model->leases[slot].expires - sim.now) / 1000;
    lease.grantedttl = slot < 0 ? 0 : model->leases[slot].ttl / 1000;
    REPLY(request, lease);
}

static bool refuses_writes(struct request *request)
{
    EACH_NODE (node) {
        if (node->size >= QUOTA && !has_alarm()) {
            expect(!sim.calm, "no write of ours raises NOSPACE");
            node->alarmed = true;
        }
    }
    request->fault = has_alarm() ? DFG_FAULT_NOSPACE : DFG_FAULT_NONE;
    return request->fault;
}

static struct key *key_named(ProtobufCBinaryData name)
{
    if (is_sweep_key(name))
        return &model->sweep;
    for (int i = 0; i < FIXED_KEYS + model->count; i++) {
        char text[KEY_NAME_SIZE];
        struct key *key = runner_key(text, i);

        if (name.len == strlen(text) && memcmp(name.data, text, name.len) == 0)
            return key;
    }
    abort();
}

static bool holds(const Dfg__Compare *condition)
{
    const struct key *key = key_named(condition->key);

    if (condition->target == DFG__COMPARE_TARGET__LEASE)
        return key->lease == condition->lease;
    return key->revision == condition->mod_revision;
}

static void transact(struct request *request)
{
    const Dfg__TxnRequest *txn = (const Dfg__TxnRequest *)request->message;
    const Dfg__PutRequest *put = txn->success[0]->request_put;
    Dfg__Txn reply = DFG__TXN__INIT;

    if (put && refuses_writes(request))
        return;
    if (put && put->lease && find_lease(put->lease) < 0) {
        request->fault = DFG_FAULT_NO_LEASE;
        return;
    }
    reply.succeeded = true;
    for (size_t i = 0; i < txn->n_compare; i++)
        reply.succeeded &= holds(txn->compare[i]);
    if (reply.succeeded) {
        ProtobufCBinaryData name = put ? put->key : txn->success[0]->request_delete_range->key;
        struct key *key = key_named(name);

        expect(key != &model->sweep || model->lock.writer == request->runner,
               "only the lock's holder records a sweep");
        if (!put && key == &model->inflight)
            check_inflight_cleared(request->runner);
        model->revision++;
        *key = (struct key){ 0 };
        if (put) {
            *key = (struct key){ model->revision, put->lease, "", request->runner };
            snprintf(key->value, sizeof(key->value), "%.*s", (int)put->value.len, put->value.data);
        }
        if (key == &model->lock)
            note_hold_written();
        trace("%c %s %.*s", request->runner->name, put ? "writes" : "deletes", (int)name.len,
              name.data);
        commit();
    }
    REPLY(request, reply);
}

static void handle_lease(struct request *request)
{
    const Dfg__LeaseGrantRequest *grant = (const Dfg__LeaseGrantRequest *)request->message;
    bool granting = request->rpc == DFG_RPC_LEASE_GRANT;
    int slot = find_lease(granting ? 0 : ((const Dfg__LeaseRequest *)request->message)->id);
    Dfg__Lease lease = DFG__LEASE__INIT;

    if (granting && refuses_writes(request))
        return;
    if (slot < 0 && request->rpc != DFG_RPC_LEASE_RENEW) {
        request->fault = DFG_FAULT_NO_LEASE;
        return;
    }
    if (granting) {
        model->leases[slot].id = grant->id;
        model->leases[slot].ttl = grant->ttl * 1000;
    }
    if (request->rpc == DFG_RPC_LEASE_REVOKE) {
        end_lease(slot);
    } else if (slot >= 0) {
        model->leases[slot].expires = sim.now + model->leases[slot].ttl;
        lease.ttl = model->leases[slot].ttl / 1000;
    }
    if (request->rpc != DFG_RPC_LEASE_RENEW)
        commit();
    REPLY(request, lease);
}

static void compact(struct request *request)
{
    if (((const Dfg__CompactRequest *)request->message)->revision < 0) {
        request->fault = DFG_FAULT_COMPACTED;
        if (strcmp(model->version, "3.5") > 0)
            commit();
        return;
    }
    trace("history is discarded");
    model->history = 0;
    EACH_NODE (node)
        node->commits_to_fresh = (int)between(1, 3);
    reply_done(request);
}

static void disarm(struct request *request)
{
    for (int i = 0; i < model->count; i++)
        if (model->nodes[i].id == ((const Dfg__AlarmRequest *)request->message)->memberid)
            model->nodes[i].alarmed = false;
    reply_done(request);
}

/* With a dead target it never returns. */
static void move_leader(struct request *request)
{
    request->fault = request->node == model->leader ? DFG_FAULT_TIMEOUT : DFG_FAULT_NOT_LEADER;
    EACH_NODE (node) {
        if (request->fault == DFG_FAULT_TIMEOUT && !is_down(node) &&
            node->id == ((const Dfg__MoveLeaderRequest *)request->message)->targetid) {
            request->fault = DFG_FAULT_NONE;
            elect(node);
            reply_done(request);
        }
    }
}

static void apply(struct request *request)
{
    if (request->rpc == DFG_RPC_TXN)
        transact(request);
    else if (request->rpc == DFG_RPC_COMPACT)
        compact(request);
    else if (request->rpc == DFG_RPC_DELETE)
        delete_events(request);
    else if (request->rpc == DFG_RPC_ALARM)
        disarm(request);
    else
        handle_lease(request);
}

static bool defragment(struct request *request)
{
    struct node *node = request->node;

    if (!request->applied) {
        request->applied = true;
        sim.defragmentations++;
        node->froze_unlocked = request->unlocked;
        freeze(node, request->runner, between(sim.pause / 2, sim.pause) + 1);
    }
    if (is_frozen(node))
        return false;
    if (node->disk_full)
        request->fault = DFG_FAULT_DISK_FULL;
    else
        reply_done(request);
    return true;
}

/* A write through a frozen member is committed at once, but its reply waits. */
static bool write_through_raft(struct request *request)
{
    if (!request->applied && model->leader) {
        request->applied = true;
        apply(request);
    }
    return request->applied && is_current(request->node);
}

static bool answer_if(bool able, void (*answer)(struct request *), struct request *request)
{
    if (able)
        answer(request);
    return able;
}

bool serve(struct request *request)
{
    struct node *node = request->node;

    if (node->learner && request->rpc != DFG_RPC_STATUS) {
        request->fault = DFG_FAULT_LEARNER;
        return true;
    }
    switch (request->rpc) {
    case DFG_RPC_MEMBER_LIST:
        return answer_if(true, list_members, request);
    case DFG_RPC_MOVE_LEADER:
        return answer_if(true, move_leader, request);
    case DFG_RPC_STATUS:
        return answer_if(!is_frozen(node), tell_status, request);
    case DFG_RPC_RANGE:
        if (is_sweep_key(((const Dfg__RangeRequest *)request->message)->key))
            return answer_if(!is_frozen(node), read_sweep_key, request);
        if (is_event_key(((const Dfg__RangeRequest *)request->message)->key) &&
            !((const Dfg__RangeRequest *)request->message)->serializable)
            return answer_if(is_current(node), read_events, request);
        return answer_if(is_current(node), read_keys, request);
    case DFG_RPC_LEASE_RENEW:
        return answer_if(is_current(node) && !is_frozen(model->leader), handle_lease, request);
    case DFG_RPC_LEASE_LIST:
        return answer_if(true, list_leases, request);
    case DFG_RPC_LEASE_TIME:
        return answer_if(is_current(node), tell_lease_time, request);
    case DFG_RPC_DEFRAGMENT:
        return defragment(request);
    case DFG_RPC_SNAPSHOT:
        return stream_snapshot(request);
    case DFG_RPC_METRICS:
        return answer_if(model->metrics != HANGING_METRICS, tell_metrics, request);
    case DFG_RPC_COMPACT:
        return write_through_raft(request) &&
               !(((const Dfg__CompactRequest *)request->message)->physical &&
                 is_on(node->compaction));
    default:
        return write_through_raft(request);
    }
}
