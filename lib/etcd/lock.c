/* Reads and writes the runners' keys, through leases and transactions. */
#include "etcd/lock.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOCK_TTL_SECONDS 60
#define SCRATCH_TTL_SECONDS 10
/* A Defragment needs a renewal this recent, so that the lease outlasts a delay in sending it. */
#define RENEWAL_GOOD_FOR (30 * DFG_SECOND)
#define RELEASE_ATTEMPTS 3
#define VALUE_SIZE 512
#define COUNT_LABEL "; calls="
#define COUNT_SIZE 64

/* Makes the call through a healthy voter, and waits for it. The caller drops it. */
static bool call_healthy_voter(struct dfg_session *session, struct dfg_call *call, unsigned attempt,
                               const char *purpose, struct defrag_error *why)
{
    const struct dfg_member *member = dfg_healthy_voter(session, attempt);

    if (!member) {
        call->fault = DFG_FAULT_UNSENT;
        dfg_fail(why, DEFRAG_EDEFERRED, "cannot %s: no member is healthy", purpose);
        return false;
    }
    call->url = member->url;
    dfg_call_start(session, call);
    dfg_await(session, call, 1, DFG_CANCEL_IMMEDIATE);
    if (call->fault)
        dfg_fail(why, DEFRAG_EDEFERRED, "cannot %s through %s: %s", purpose, member->name,
                 call->cause);
    return !call->fault;
}

/* We choose the ID, so that a lease whose reply was lost can still be revoked. */
static int64_t new_lease_id(const struct dfg_session *session)
{
    return (int64_t)(session->world->random(session->world) >> 1 | 1);
}

static enum dfg_fault grant_lease(struct dfg_session *session, int64_t id, int64_t ttl,
                                  const char *purpose, struct defrag_error *why)
{
    Dfg__LeaseGrantRequest request = DFG__LEASE_GRANT_REQUEST__INIT;
    struct dfg_call call = dfg_call_to(session, NULL, DFG_RPC_LEASE_GRANT, &request);

    request.id = id;
    request.ttl = ttl;
    call_healthy_voter(session, &call, 0, purpose, why);
    dfg_call_drop(session, &call);
    return call.fault;
}

static bool revoke_lease(struct dfg_session *session, int64_t id)
{
    Dfg__LeaseRequest request = DFG__LEASE_REQUEST__INIT;
    struct defrag_error why;

    request.id = id;
    for (unsigned attempt = 0;
         attempt < RELEASE_ATTEMPTS && dfg_session_cancel_level(session) != DFG_CANCEL_IMMEDIATE;
         attempt++) {
        struct dfg_call call = dfg_call_to(session, NULL, DFG_RPC_LEASE_REVOKE, &request);

        call_healthy_voter(session, &call, attempt, "revoke a lease", &why);
        dfg_call_drop(session, &call);
        if (!call.fault || call.fault == DFG_FAULT_NO_LEASE)
            return true;
        if (dfg_healthy_voter(session, attempt + 1) == dfg_healthy_voter(session, attempt))
            break;
    }
    return false;
}

static Dfg__Compare compare(ProtobufCBinaryData key, Dfg__CompareTarget target, int64_t value)
{
    Dfg__Compare condition = DFG__COMPARE__INIT;

    condition.key = key;
    condition.target = target;
    condition.lease = target == DFG__COMPARE_TARGET__LEASE ? value : 0;
    condition.mod_revision = target == DFG__COMPARE_TARGET__MOD ? value : 0;
    return condition;
}

/* One put or delete, made only if all its conditions hold. */
struct change {
    const char *purpose;
    Dfg__Compare conditions[2];
    size_t condition_count;
    Dfg__PutRequest *put;
    Dfg__DeleteRequest *remove;
};

/* Returns the revision of the change, or 0 if it was not made or we cannot tell. */
static int64_t commit_change(struct dfg_session *session, struct change *change,
                             struct defrag_error *why)
{
    Dfg__Compare *conditions[] = { &change->conditions[0], &change->conditions[1] };
    Dfg__Operation operation = DFG__OPERATION__INIT;
    Dfg__Operation *operations[] = { &operation };
    Dfg__TxnRequest request = DFG__TXN_REQUEST__INIT;
    struct dfg_call call = dfg_call_to(session, NULL, DFG_RPC_TXN, &request);
    int64_t revision = 0;

    operation.request_put = change->put;
    operation.request_delete_range = change->remove;
    request.compare = conditions;
    request.n_compare = change->condition_count;
    request.success = operations;
    request.n_success = 1;
    if (call_healthy_voter(session, &call, 0, change->purpose, why)) {
        const Dfg__Txn *reply = call.reply;

        revision = reply->succeeded && reply->header ? reply->header->revision : 0;
        dfg_fail(why, DEFRAG_EDEFERRED, "cannot %s: another runner came first", change->purpose);
    }
    dfg_call_drop(session, &call);
    return revision;
}

static ProtobufCBinaryData append_holder(char *text, size_t size, const struct dfg_session *session)
{
    char host[128] = "";

    gethostname(host, sizeof(host) - 1);
    dfg_append(text, size, "%s (pid %d%s%s) since %s", host, (int)getpid(),
               session->caller->object ? ", for " : "",
               session->caller->object ? session->caller->object : "",
               dfg_date_words(session->world->date(session->world)).text);
    return (ProtobufCBinaryData){ strlen(text), (uint8_t *)text };
}

bool dfg_lock_take(struct dfg_session *session, struct defrag_error *why)
{
    struct dfg_lock *lock = &session->lock;
    Dfg__PutRequest put = DFG__PUT_REQUEST__INIT;
    char holder[512] = "";

    dfg_lock_release(session);
    lock->lease = new_lease_id(session);
    lock->renewed_at = dfg_uptime(session);
    lock->next_renewal = lock->renewed_at + DFG_RENEW_EVERY;
    put.key = DFG_BYTES(DFG_LOCK_KEY);
    put.value = append_holder(holder, sizeof(holder), session);
    put.lease = lock->lease;

    struct change change = { .purpose = "take the lock",
                             .put = &put,
                             .condition_count = 1,
                             .conditions = { compare(put.key, DFG__COMPARE_TARGET__VERSION, 0) } };
    lock->held = !grant_lease(session, lock->lease, LOCK_TTL_SECONDS, change.purpose, why) &&
                 commit_change(session, &change, why) > 0;
    if (!lock->held)
        dfg_lock_release(session);
    return lock->held;
}

bool dfg_lock_release(struct dfg_session *session)
{
    struct dfg_lock *lock = &session->lock;

    lock->held = false;
    dfg_call_drop(session, &lock->renewal);
    lock->renewal.url = NULL;
    if (lock->lease && revoke_lease(session, lock->lease))
        lock->lease = 0;
    return lock->lease == 0;
}

static bool lease_is_fresh(const struct dfg_session *session)
{
    return dfg_uptime(session) - session->lock.renewed_at <= RENEWAL_GOOD_FOR;
}

bool dfg_inflight_claim(int64_t *revision, struct dfg_session *session,
                        const struct dfg_member *member, struct defrag_error *why)
{
    Dfg__PutRequest put = DFG__PUT_REQUEST__INIT;
    char value[VALUE_SIZE];

    if (!lease_is_fresh(session))
        dfg_await_renewal(session);
    if (!lease_is_fresh(session)) {
        dfg_fail(why, DEFRAG_EDEFERRED, "cannot renew the lock");
        return false;
    }
    dfg_format(value, sizeof(value), "%s ", member->id_text);
    put.key = DFG_BYTES(DFG_INFLIGHT_KEY);
    append_holder(value, sizeof(value) - COUNT_SIZE, session);
    dfg_append(value, sizeof(value), COUNT_LABEL "%lld@%lld", (long long)member->seen.defrags.calls,
               (long long)member->seen.defrags.started_at);
    put.value = (ProtobufCBinaryData){ strlen(value), (uint8_t *)value };

    struct change change = {
        .purpose = "write " DFG_INFLIGHT_KEY,
        .put = &put,
        .condition_count = 2,
        .conditions = { compare(DFG_BYTES(DFG_LOCK_KEY), DFG__COMPARE_TARGET__LEASE,
                                session->lock.lease),
                        compare(put.key, DFG__COMPARE_TARGET__VERSION, 0) },
    };
    *revision = commit_change(session, &change, why);
    return *revision > 0;
}

static bool delete_key(struct dfg_session *session, ProtobufCBinaryData key, int64_t revision,
                       const char *purpose, struct defrag_error *why)
{
    Dfg__DeleteRequest remove = DFG__DELETE_REQUEST__INIT;

    remove.key = key;

    struct change change = { .purpose = purpose,
                             .remove = &remove,
                             .condition_count = 1,
                             .conditions = {
                                 compare(remove.key, DFG__COMPARE_TARGET__MOD, revision) } };
    return commit_change(session, &change, why) > 0;
}

bool dfg_inflight_clear(struct dfg_session *session, int64_t revision, struct defrag_error *why)
{
    return delete_key(session, DFG_BYTES(DFG_INFLIGHT_KEY), revision, "delete " DFG_INFLIGHT_KEY,
                      why);
}

bool dfg_drained_mark(int64_t *revision, struct dfg_session *session,
                      const struct dfg_member *member, struct defrag_error *why)
{
    Dfg__PutRequest put = DFG__PUT_REQUEST__INIT;
    char value[VALUE_SIZE];

    dfg_format(value, sizeof(value), "%s ", member->id_text);
    put.key = DFG_BYTES(DFG_DRAINED_KEY);
    put.value = append_holder(value, sizeof(value), session);

    struct change change = {
        .purpose = "write " DFG_DRAINED_KEY,
        .put = &put,
        .condition_count = 1,
        .conditions = { compare(DFG_BYTES(DFG_LOCK_KEY), DFG__COMPARE_TARGET__LEASE,
                                session->lock.lease) },
    };
    *revision = commit_change(session, &change, why);
    return *revision > 0;
}

bool dfg_drained_clear(struct dfg_session *session, int64_t revision, struct defrag_error *why)
{
    return delete_key(session, DFG_BYTES(DFG_DRAINED_KEY), revision, "delete " DFG_DRAINED_KEY,
                      why);
}

Dfg__RangeRequest dfg_runner_keys_request(void)
{
    Dfg__RangeRequest request = DFG__RANGE_REQUEST__INIT;

    request.key = DFG_BYTES(DFG_INFLIGHT_KEY);
    request.range_end = DFG_BYTES(DFG_LOCK_KEY "\0");
    return request;
}

static bool is_key(const Dfg__KeyValue *pair, const char *key)
{
    return pair->key.len == strlen(key) && memcmp(pair->key.data, key, pair->key.len) == 0;
}

/* Takes the count of calls off the end of the value. */
static void read_count(struct dfg_marker *out, char *value)
{
    char *label = strstr(value, COUNT_LABEL);
    char *end;

    if (!label)
        return;
    out->counted = true;
    out->defrags.calls = strtoll(label + strlen(COUNT_LABEL), &end, 10);
    out->defrags.started_at = *end == '@' ? strtoll(end + 1, NULL, 10) : 0;
    *label = '\0';
}

static void read_key(struct dfg_marker *out, const Dfg__KeyValue *pair, bool names_member)
{
    char value[VALUE_SIZE];
    const char *holder = value;

    dfg_format(value, sizeof(value), "%.*s", (int)pair->value.len,
               pair->value.len ? (const char *)pair->value.data : "");
    *out = (struct dfg_marker){ .present = true,
                                .lease = pair->lease,
                                .mod_revision = pair->mod_revision };

    size_t digits = strspn(value, "0123456789abcdef");
    if (names_member && digits > 0 && digits <= 16 && (value[digits] == ' ' || !value[digits])) {
        out->member = strtoull(value, NULL, 16);
        read_count(out, value);
        holder += digits + (value[digits] == ' ');
    }
    dfg_format(out->holder, sizeof(out->holder), "%s", *holder ? holder : "an unnamed runner");
}

void dfg_runner_keys_read(struct dfg_cluster *cluster, const Dfg__Range *range)
{
    cluster->lock = cluster->inflight = cluster->drained = (struct dfg_marker){ 0 };
    cluster->markers_known = range != NULL;
    for (size_t i = 0; range && i < range->n_kvs; i++) {
        if (is_key(range->kvs[i], DFG_LOCK_KEY))
            read_key(&cluster->lock, range->kvs[i], false);
        else if (is_key(range->kvs[i], DFG_INFLIGHT_KEY))
            read_key(&cluster->inflight, range->kvs[i], true);
        else if (is_key(range->kvs[i], DFG_DRAINED_KEY))
            read_key(&cluster->drained, range->kvs[i], true);
    }
}

enum dfg_fault dfg_write_nothing(struct dfg_session *session, int64_t rest_ms,
                                 struct defrag_error *why)
{
    int64_t id = new_lease_id(session);
    enum dfg_fault fault = grant_lease(session, id, SCRATCH_TTL_SECONDS, "grant a lease", why);

    if (fault)
        return fault;
    dfg_sleep(session, rest_ms);
    revoke_lease(session, id);
    dfg_sleep(session, rest_ms);
    return DFG_FAULT_NONE;
}
