/* Whole status, plan and run sweeps against a cluster whose replies the input corrupts.
 * The first bytes choose the command and the cluster. Then each call takes one byte, where zero is
 * a true reply, and a few more if that byte asks for damage. */
#include "etcd/keys.h"
#include "etcd/message_json.h"
#include "etcd/world.h"
#include "sweep/sweep.h"
#include "util/caller.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAX_MEMBERS 4
#define MAX_RUNNING 256
#define QUOTA (2048 * DFG_MIB)
#define REVISION 5000
/* The options below allow a sweep a few minutes. Past either of these, it hangs. */
#define MAX_SECONDS 7200
#define MAX_CALLS 20000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct {
    const uint8_t *data;
    size_t size, at;
    bool repeats; /* The damage goes on for ever. */
} input;

static struct model {
    unsigned members, leader;
    int64_t size[MAX_MEMBERS], in_use, revision;
    bool alarmed;
    struct stored_key {
        int64_t lease, revision;
    } lock, inflight;

    int64_t now, calls;
    struct defrag_cancel cancel;
    struct dfg_call *running[MAX_RUNNING];
} model;

static unsigned draw(size_t choices)
{
    if (input.at == input.size && input.repeats)
        input.at = 0;
    return input.at < input.size ? (unsigned)(input.data[input.at++] % choices) : 0;
}

/* The replies are written as the gateway would, since JSON is easy to damage. */
struct text {
    char json[2048];
};

#define ADD(text, ...) dfg_append((text)->json, sizeof((text)->json), __VA_ARGS__)
#define ADD_NUMBER(text, name, value) ADD(text, ",\"" name "\":\"%" PRId64 "\"", (int64_t)(value))

static void list_members(struct text *out)
{
    ADD(out, ",\"members\":[");
    for (unsigned id = 1; id <= model.members; id++)
        ADD(out,
            "%s{\"ID\":\"%u\",\"name\":\"m%u\",\"isLearner\":%s,\"clientURLs\":[\"http://"
            "m%u:2379\"]}",
            id > 1 ? "," : "", id, id, id == MAX_MEMBERS ? "true" : "false", id);
    ADD(out, "]");
}

static void tell_status(struct text *out, unsigned id)
{
    ADD(out, ",\"version\":\"3.7.5\",\"errors\":[%s]",
        model.alarmed ? "\"memberID:1 alarm:NOSPACE\"" : "");
    ADD_NUMBER(out, "leader", model.leader);
    ADD_NUMBER(out, "dbSize", model.size[id - 1]);
    ADD_NUMBER(out, "dbSizeInUse", model.in_use);
    ADD_NUMBER(out, "dbSizeQuota", QUOTA);
}

static void add_key(struct text *out, const char *base64, struct stored_key key)
{
    if (!key.revision)
        return;
    ADD(out, "%s{\"key\":\"%s\",\"value\":\"MiB4\",\"version\":\"1\"",
        out->json[strlen(out->json) - 1] == '[' ? "" : ",", base64);
    ADD_NUMBER(out, "mod_revision", key.revision);
    ADD_NUMBER(out, "lease", key.lease);
    ADD(out, "}");
}

static bool is_key(ProtobufCBinaryData key, const char *name)
{
    return key.len == strlen(name) && memcmp(key.data, name, key.len) == 0;
}

static void read_range(struct text *out, const Dfg__RangeRequest *request)
{
    bool from_start = request->key.len == 1 && request->key.data[0] == 0;

    ADD(out, ",\"count\":\"%d\",\"more\":false,\"kvs\":[", from_start);
    if (is_key(request->key, DFG_INFLIGHT_KEY)) {
        add_key(out, "L2V0Y2QtZGVmcmFnL2luZmxpZ2h0", model.inflight);
        add_key(out, "L2V0Y2QtZGVmcmFnL2xvY2s=", model.lock);
    } else if (from_start && !request->count_only) {
        add_key(out, "L2EvYi9j", (struct stored_key){ .revision = REVISION - 1 });
    }
    ADD(out, "]");
}

static void apply_txn(const Dfg__TxnRequest *request)
{
    for (size_t i = 0; i < request->n_success; i++) {
        const Dfg__PutRequest *put = request->success[i]->request_put;

        model.revision++;
        if (!put)
            model.inflight = (struct stored_key){ 0 };
        else if (is_key(put->key, DFG_LOCK_KEY))
            model.lock = (struct stored_key){ put->lease, model.revision };
        else if (is_key(put->key, DFG_INFLIGHT_KEY))
            model.inflight = (struct stored_key){ put->lease, model.revision };
    }
}

static void apply(const struct dfg_call *call, unsigned id)
{
    if (call->rpc == DFG_RPC_TXN)
        apply_txn(call->request);
    else if (call->rpc == DFG_RPC_DEFRAGMENT)
        model.size[id - 1] = model.in_use;
    else if (call->rpc == DFG_RPC_ALARM)
        model.alarmed = false;
    else if (call->rpc == DFG_RPC_COMPACT)
        model.in_use = DFG_MIB;
    else if (call->rpc == DFG_RPC_MOVE_LEADER)
        model.leader = (unsigned)((const Dfg__MoveLeaderRequest *)call->request)->targetid;
    else if (call->rpc == DFG_RPC_LEASE_REVOKE &&
             ((const Dfg__LeaseRequest *)call->request)->id == model.lock.lease)
        model.lock = (struct stored_key){ 0 };
}

/* Writes the true reply, and returns its type. */
static const ProtobufCMessageDescriptor *describe(struct text *out, const struct dfg_call *call,
                                                  unsigned id)
{
    ADD(out, "{\"header\":{\"cluster_id\":\"7\",\"member_id\":\"%u\",\"revision\":\"%" PRId64 "\"}",
        id, model.revision);
    switch (call->rpc) {
    case DFG_RPC_MEMBER_LIST:
        list_members(out);
        return &dfg__member_list__descriptor;
    case DFG_RPC_STATUS:
        tell_status(out, id);
        return &dfg__status__descriptor;
    case DFG_RPC_RANGE:
        read_range(out, call->request);
        return &dfg__range__descriptor;
    case DFG_RPC_TXN:
        ADD(out, ",\"succeeded\":true");
        return &dfg__txn__descriptor;
    case DFG_RPC_LEASE_GRANT:
    case DFG_RPC_LEASE_RENEW:
        ADD_NUMBER(out, "TTL", 60);
        return &dfg__lease__descriptor;
    case DFG_RPC_METRICS:
        ADD_NUMBER(out, "quota", QUOTA);
        ADD(out, ",\"active_peers\":[\"2\",\"3\"]");
        return &dfg__metrics__descriptor;
    default:
        return &dfg__done__descriptor;
    }
}

/* Removes, repeats or changes one value, at any depth. */
static void damage(cJSON *parent)
{
    static const char *const values[] = {
        "0",
        "1",
        "2",
        "-1",
        "1125899906842624",
        "9223372036854775807",
        "-9223372036854775808",
        "2147483648",
        "",
        "m2",
        "3.4.0",
        "3.5.2",
        "3.99999999999.-1",
        "http://m2:2379",
        "http://[",
        "unix:///m1",
        "alarm:CORRUPT",
        "memberID:9 alarm:NOSPACE",
        "no leader",
        "\x1b[2J%s\xff",
        "////",
    };
    int count = cJSON_GetArraySize(parent);
    cJSON *item = count ? cJSON_GetArrayItem(parent, (int)draw((size_t)count)) : NULL;
    unsigned how = draw(8);

    if (!item)
        cJSON_AddItemToArray(parent, cJSON_CreateString(values[draw(DFG_COUNT(values))]));
    else if (how == 0)
        cJSON_Delete(cJSON_DetachItemViaPointer(parent, item));
    else if (how == 1 && cJSON_IsArray(parent))
        cJSON_AddItemToArray(parent, cJSON_Duplicate(item, true));
    else if (cJSON_IsBool(item))
        item->type = cJSON_IsTrue(item) ? cJSON_False : cJSON_True;
    else if (cJSON_IsString(item))
        cJSON_SetValuestring(item, values[draw(DFG_COUNT(values))]);
    else
        damage(item);
}

static void end_call(struct dfg_call *call, enum dfg_fault fault)
{
    call->done = true;
    call->ended_at = model.now;
    call->fault = fault;
}

static void answer(struct dfg_call *call, unsigned damages)
{
    const char *name = strstr(call->url, "//m");
    unsigned id = name ? (unsigned)(name[3] - '0') : 0;
    struct text text = { "" };

    if (id < 1 || id > model.members) {
        end_call(call, DFG_FAULT_UNSENT);
        return;
    }
    apply(call, id);

    const ProtobufCMessageDescriptor *type = describe(&text, call, id);
    ADD(&text, "}");

    cJSON *json = cJSON_Parse(text.json);
    while (damages-- > 0)
        damage(json);
    call->reply = dfg_message_from_json(type, json);
    cJSON_Delete(json);
    end_call(call, call->reply ? DFG_FAULT_NONE : DFG_FAULT_UNCERTAIN);
}

static struct dfg_call **slot_of(const struct dfg_call *call)
{
    for (size_t i = 0; i < MAX_RUNNING; i++)
        if (model.running[i] == call)
            return &model.running[i];
    abort();
}

static void start(struct dfg_world *world, struct dfg_call *call)
{
    static const enum dfg_fault faults[] = {
        DFG_FAULT_UNSENT,    DFG_FAULT_UNCERTAIN, DFG_FAULT_TOO_BIG,   DFG_FAULT_REFUSED,
        DFG_FAULT_NOSPACE,   DFG_FAULT_DISK_FULL, DFG_FAULT_LEARNER,   DFG_FAULT_NOT_LEADER,
        DFG_FAULT_COMPACTED, DFG_FAULT_NO_LEASE,  DFG_FAULT_BAD_LOGIN, DFG_FAULT_FORBIDDEN,
    };
    unsigned fate = draw(256);

    (void)world;
    if (++model.calls > MAX_CALLS)
        abort();
    model.now += 10;
    if (fate == 255)
        defrag_cancel_request(&model.cancel);
    if (fate >= 240)
        *slot_of(NULL) = call;
    else if (fate >= 224)
        end_call(call, faults[fate % DFG_COUNT(faults)]);
    else
        answer(call, fate < 128 ? 0 : fate % 3 + 1);
}

static void abandon(struct dfg_world *world, struct dfg_call *call)
{
    (void)world;
    *slot_of(call) = NULL;
}

/* A call that was held back ends at its timeout, with a reply or without. */
static void pass_time(struct dfg_world *world, int64_t deadline)
{
    (void)world;
    model.now = deadline > model.now ? deadline : model.now + 1;
    if (model.now > MAX_SECONDS * DFG_SECOND)
        abort();
    for (size_t i = 0; i < MAX_RUNNING; i++) {
        struct dfg_call *call = model.running[i];

        if (!call || model.now - call->started_at < call->timeout_ms)
            continue;
        model.running[i] = NULL;
        if (draw(2))
            answer(call, 0);
        else
            end_call(call, DFG_FAULT_TIMEOUT);
    }
}

static int64_t now(struct dfg_world *world)
{
    (void)world;
    return model.now;
}

static int64_t date(struct dfg_world *world)
{
    return now(world) / DFG_SECOND;
}

static uint64_t not_random(struct dfg_world *world)
{
    return (uint64_t)now(world);
}

static void build_model(void)
{
    model = (struct model){ .leader = 1, .revision = REVISION, .now = 1 };
    model.members = draw(MAX_MEMBERS) + 1;
    model.alarmed = draw(2);
    model.in_use = draw(2) ? QUOTA - DFG_MIB : QUOTA / 4;
    model.inflight.revision = draw(4) == 3 ? REVISION : 0;
    for (size_t i = 0; i < MAX_MEMBERS; i++)
        model.size[i] = QUOTA;
}

static struct defrag_options *choose_options(enum defrag_command command)
{
    static const char *const fixed[][2] = {
        { "endpoints", "m1:2379" },  { "wait", "3s" },           { "deadline", "1m" },
        { "command-timeout", "2s" }, { "defrag-timeout", "5s" }, { "wait-between-defrags", "0" },
    };
    static const char *const optional[][2] = {
        { "all", "true" },   { "compaction", "true" },   { "min-available", "0" },
        { "local", "true" }, { "move-leader", "false" }, { "prefixes", "true" },
    };
    struct defrag_options *options = defrag_options_new();
    struct defrag_error err;

    for (size_t i = 0; i < DFG_COUNT(fixed); i++)
        if (defrag_options_set(options, fixed[i][0], fixed[i][1], &err) != DEFRAG_OK)
            abort();
    for (size_t i = 0; i < DFG_COUNT(optional); i++)
        if (draw(2) &&
            defrag_options_set(options, optional[i][0], optional[i][1], &err) != DEFRAG_OK)
            abort();
    defrag_options_cancel_by(options, &model.cancel);
    if (dfg_options_check(options, command, &err) == DEFRAG_OK)
        return options;
    defrag_options_free(options);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const enum defrag_command commands[] = { DEFRAG_RUN, DEFRAG_PLAN, DEFRAG_STATUS };
    static struct dfg_connection connection;
    struct dfg_world world = { .start = start,
                               .abandon = abandon,
                               .wait = pass_time,
                               .now = now,
                               .date = date,
                               .random = not_random };
    struct defrag_error err;

    input = (__typeof__(input)){ .data = data, .size = size };
    input.repeats = draw(2);

    enum defrag_command command = commands[draw(DFG_COUNT(commands))];
    build_model();

    struct defrag_options *options = choose_options(command);
    if (!options)
        return 0;

    struct defrag_report *report = dfg_report_new(command, options, 0);
    if (dfg_connection_from_options(&connection, options, &err) != DEFRAG_OK)
        abort();
    dfg_sweep_in(&world, report, options, &connection, NULL);
    for (size_t i = 0; i < MAX_RUNNING; i++)
        if (model.running[i])
            abort(); /* The real client would now hold a dangling call. */
    free(defrag_report_render(report, DEFRAG_JSON));
    defrag_report_free(report);
    dfg_connection_release(&connection);
    defrag_options_free(options);
    return 0;
}
