/* Reads and writes our keys under /etcd-defrag/. */
#include "etcd/keys.h"

#include "core/forecast.h"
#include "etcd/keyspace.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Reads and writes the runners' keys. */

#define LOCK_TTL_SECONDS 60
#define SCRATCH_TTL_SECONDS 10
/* A Defragment needs a renewal this recent, so that the lease outlasts a delay in sending it. */
#define RENEWAL_GOOD_FOR (30 * DFG_SECOND)
#define VALUE_SIZE 512
#define HOLD_LABEL "hold until "
#define COUNT_LABEL "; calls="
#define SIZE_LABEL "; size="
#define BROKE_LABEL "; broke"
#define LABELS_SIZE 100
/* A hold's lease and its text agree to within this many seconds, if the clocks do. */
#define SAME_TIME 5
/* etcd lists leases by the time that they have left, so the longest terms are among the last. */
#define LEASES_SAMPLED 8
#define MAX_LEASE_LIST (16 * DFG_MIB)
/* Kubernetes' default --event-ttl, and the minute for which it shares a lease. */
#define USUAL_LONGEST_TERM 3660

/* The lock key is absent, or is still the hold that the last probe read. */
static Dfg__Compare lock_key_is_unchanged(const struct dfg_cluster *cluster)
{
    if (!cluster->lock.hold_until)
        return dfg_compare(DFG_BYTES(DFG_LOCK_KEY), DFG__COMPARE_TARGET__VERSION, 0);
    return dfg_compare(DFG_BYTES(DFG_LOCK_KEY), DFG__COMPARE_TARGET__MOD,
                       cluster->lock.mod_revision);
}

bool dfg_lock_take(struct dfg_session *session, struct defrag_error *why)
{
    struct dfg_lock *lock = &session->lock;
    Dfg__PutRequest put = DFG__PUT_REQUEST__INIT;
    char holder[512] = "";

    dfg_lock_release(session);
    lock->lease = dfg_new_lease_id(session);
    lock->renewed_at = dfg_uptime(session);
    lock->next_renewal = lock->renewed_at + DFG_RENEW_EVERY;
    put.key = DFG_BYTES(DFG_LOCK_KEY);
    put.value = dfg_append_holder(holder, sizeof(holder), session);
    put.lease = lock->lease;

    struct dfg_change change = { .purpose = "take the lock",
                                 .put = &put,
                                 .condition_count = 1,
                                 .conditions = { lock_key_is_unchanged(session->cluster) } };
    lock->held = !dfg_grant_lease(session, lock->lease, LOCK_TTL_SECONDS, change.purpose, why) &&
                 dfg_commit_change(session, &change, why) > 0;
    if (!lock->held)
        dfg_lock_release(session);
    return lock->held;
}

bool dfg_hold_write(struct dfg_session *session, int64_t until, const char *reason,
                    struct defrag_error *why)
{
    struct dfg_marker *key = &session->cluster->lock;
    int64_t seconds = until - session->world->date(session->world);
    Dfg__PutRequest put = DFG__PUT_REQUEST__INIT;
    struct dfg_change change = { .purpose = "write the hold",
                                 .put = &put,
                                 .condition_count = 1,
                                 .conditions = { lock_key_is_unchanged(session->cluster) } };
    char value[VALUE_SIZE];

    dfg_format(value, sizeof(value), HOLD_LABEL "%s%s%s%s by ", dfg_date_words(until).text,
               reason ? " (" : "", reason ? reason : "", reason ? ")" : "");
    put.key = DFG_BYTES(DFG_LOCK_KEY);
    put.value = dfg_append_holder(value, sizeof(value), session);
    put.lease = dfg_new_lease_id(session);
    /* A lease whose write seemed to fail is left to expire: the write may have been made. */
    if (dfg_grant_lease(session, put.lease, seconds + 1, change.purpose, why) ||
        !dfg_commit_change(session, &change, why))
        return false;
    if (key->hold_until && key->lease)
        dfg_revoke_lease(session, key->lease);
    *key = (struct dfg_marker){ .present = true, .lease = put.lease, .hold_until = until };
    dfg_format(key->holder, sizeof(key->holder), "%s", value);
    return true;
}

bool dfg_hold_delete(struct dfg_session *session, struct defrag_error *why)
{
    const struct dfg_marker *hold = &session->cluster->lock;

    if (!dfg_delete_key(session, DFG_BYTES(DFG_LOCK_KEY), hold->mod_revision, "release the hold",
                        why))
        return false;
    if (hold->lease)
        dfg_revoke_lease(session, hold->lease);
    return true;
}

bool dfg_lock_release(struct dfg_session *session)
{
    struct dfg_lock *lock = &session->lock;

    lock->held = false;
    dfg_call_drop(session, &lock->renewal);
    lock->renewal.url = NULL;
    if (lock->lease && dfg_revoke_lease(session, lock->lease))
        lock->lease = 0;
    return lock->lease == 0;
}

static bool lease_is_fresh(const struct dfg_session *session)
{
    return dfg_uptime(session) - session->lock.renewed_at <= RENEWAL_GOOD_FOR;
}

static ProtobufCBinaryData describe_call(char value[VALUE_SIZE], const struct dfg_session *session,
                                         const struct dfg_member *member, const char *ending)
{
    dfg_format(value, VALUE_SIZE, "%s ", member->id_text);
    dfg_append_holder(value, VALUE_SIZE - LABELS_SIZE, session);
    dfg_append(value, VALUE_SIZE, COUNT_LABEL "%lld@%lld" SIZE_LABEL "%lld%s",
               (long long)member->seen.defrags.calls, (long long)member->seen.defrags.started_at,
               (long long)member->seen.db_size, ending);
    return (ProtobufCBinaryData){ strlen(value), (uint8_t *)value };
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
    put.key = DFG_BYTES(DFG_INFLIGHT_KEY);
    put.value = describe_call(value, session, member, "");

    struct dfg_change change = {
        .purpose = "write " DFG_INFLIGHT_KEY,
        .put = &put,
        .condition_count = 2,
        .conditions = { dfg_compare(DFG_BYTES(DFG_LOCK_KEY), DFG__COMPARE_TARGET__LEASE,
                                    session->lock.lease),
                        dfg_compare(put.key, DFG__COMPARE_TARGET__VERSION, 0) },
    };
    *revision = dfg_commit_change(session, &change, why);
    return *revision > 0;
}

/* Puts a key, as long as the inflight key has this revision. */
static bool put_during_inflight(struct dfg_session *session, Dfg__PutRequest *put, int64_t revision,
                                const char *purpose, struct defrag_error *why)
{
    struct dfg_change change = {
        .purpose = purpose,
        .put = put,
        .condition_count = 1,
        .conditions = { dfg_compare(DFG_BYTES(DFG_INFLIGHT_KEY), DFG__COMPARE_TARGET__MOD,
                                    revision) },
    };

    return dfg_commit_change(session, &change, why) > 0;
}

void dfg_inflight_note_break(struct dfg_session *session, const struct dfg_member *member,
                             int64_t revision)
{
    Dfg__PutRequest put = DFG__PUT_REQUEST__INIT;
    struct defrag_error ignored;
    char value[VALUE_SIZE];

    put.key = DFG_BYTES(DFG_INFLIGHT_KEY);
    put.value = describe_call(value, session, member, BROKE_LABEL);
    put_during_inflight(session, &put, revision, "write " DFG_INFLIGHT_KEY, &ignored);
}

static ProtobufCBinaryData killed_key(char key[VALUE_SIZE], const struct dfg_member *member)
{
    dfg_format(key, VALUE_SIZE, DFG_KILLED_KEYS "%s", member->id_text);
    return (ProtobufCBinaryData){ strlen(key), (uint8_t *)key };
}

bool dfg_killed_mark(struct dfg_session *session, const struct dfg_member *member,
                     struct defrag_error *why)
{
    struct dfg_marker *inflight = &session->cluster->inflight;
    Dfg__PutRequest put = DFG__PUT_REQUEST__INIT;
    char key[VALUE_SIZE];

    put.key = killed_key(key, member);
    put.value = (ProtobufCBinaryData){ strlen(inflight->holder), (uint8_t *)inflight->holder };
    return put_during_inflight(session, &put, inflight->mod_revision,
                               "record that a member died in its pause", why);
}

void dfg_killed_clear(struct dfg_session *session, const struct dfg_member *member)
{
    struct defrag_error ignored; /* The member is then spared until it is named once more. */
    char key[VALUE_SIZE];

    if (member->killed_revision)
        dfg_delete_key(session, killed_key(key, member), member->killed_revision,
                       "delete a key under " DFG_KILLED_KEYS, &ignored);
}

bool dfg_inflight_clear(struct dfg_session *session, int64_t revision, struct defrag_error *why)
{
    return dfg_delete_key(session, DFG_BYTES(DFG_INFLIGHT_KEY), revision,
                          "delete " DFG_INFLIGHT_KEY, why);
}

bool dfg_drained_mark(int64_t *revision, struct dfg_session *session,
                      const struct dfg_member *member, struct defrag_error *why)
{
    Dfg__PutRequest put = DFG__PUT_REQUEST__INIT;
    char value[VALUE_SIZE];

    dfg_format(value, sizeof(value), "%s ", member->id_text);
    put.key = DFG_BYTES(DFG_DRAINED_KEY);
    put.value = dfg_append_holder(value, sizeof(value), session);

    struct dfg_change change = {
        .purpose = "write " DFG_DRAINED_KEY,
        .put = &put,
        .condition_count = 1,
        .conditions = { dfg_compare(DFG_BYTES(DFG_LOCK_KEY), DFG__COMPARE_TARGET__LEASE,
                                    session->lock.lease) },
    };
    *revision = dfg_commit_change(session, &change, why);
    return *revision > 0;
}

bool dfg_drained_clear(struct dfg_session *session, int64_t revision, struct defrag_error *why)
{
    return dfg_delete_key(session, DFG_BYTES(DFG_DRAINED_KEY), revision, "delete " DFG_DRAINED_KEY,
                          why);
}

/* Returns false if the member did not tell. An expired lease has -1 seconds left. */
static bool read_lease(Dfg__Lease *out, struct dfg_session *session,
                       const struct dfg_member *member, int64_t id)
{
    Dfg__LeaseRequest request = DFG__LEASE_REQUEST__INIT;
    struct dfg_call call = dfg_call_to(session, member->url, DFG_RPC_LEASE_TIME, &request);

    request.id = id;
    dfg_call_start(session, &call);
    dfg_await(session, &call, 1, dfg_probe_cancel_level(session));
    if (call.reply)
        *out = *(const Dfg__Lease *)call.reply;
    dfg_call_drop(session, &call);
    return !call.fault;
}

int64_t dfg_longest_term(struct dfg_session *session, const struct dfg_member *leader)
{
    struct dfg_call call = dfg_call_to(session, leader->url, DFG_RPC_LEASE_LIST, NULL);
    Dfg__Lease lease = DFG__LEASE__INIT;
    int64_t longest = 0;

    call.max_reply = MAX_LEASE_LIST;
    dfg_call_start(session, &call);
    dfg_await(session, &call, 1, dfg_probe_cancel_level(session));

    const Dfg__LeaseList *list = call.reply;
    bool known = list != NULL;
    for (size_t i = 1; known && i <= list->n_leases && i <= LEASES_SAMPLED; i++) {
        int64_t id = list->leases[list->n_leases - i]->id;

        if (id != session->lock.lease && (known = read_lease(&lease, session, leader, id)))
            longest = lease.grantedttl > longest ? lease.grantedttl : longest;
    }
    dfg_call_drop(session, &call);
    return known || longest > USUAL_LONGEST_TERM ? longest : USUAL_LONGEST_TERM;
}

bool dfg_handover_mark(struct dfg_session *session, int64_t term, struct defrag_error *why)
{
    Dfg__PutRequest put = DFG__PUT_REQUEST__INIT;
    char value[VALUE_SIZE] = "";
    struct dfg_change change = {
        .purpose = "write " DFG_HANDOVER_KEY,
        .put = &put,
        .condition_count = 1,
        .conditions = { dfg_compare(DFG_BYTES(DFG_LOCK_KEY), DFG__COMPARE_TARGET__LEASE,
                                    session->lock.lease) },
    };
    int64_t replaced = session->cluster->handover.lease;

    put.key = DFG_BYTES(DFG_HANDOVER_KEY);
    put.value = dfg_append_holder(value, sizeof(value), session);
    put.lease = dfg_new_lease_id(session);
    if (dfg_grant_lease(session, put.lease, term, change.purpose, why) ||
        !dfg_commit_change(session, &change, why))
        return false;
    if (replaced)
        dfg_revoke_lease(session, replaced);
    return true;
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

/* Takes what describes the call off the end of the value. */
static void read_count(struct dfg_marker *out, char *value)
{
    char *label = strstr(value, COUNT_LABEL);
    char *end;

    if (!label)
        return;
    out->defrags.calls = strtoll(label + strlen(COUNT_LABEL), &end, 10);
    out->defrags.started_at = *end == '@' ? strtoll(end + 1, NULL, 10) : 0;
    const char *size = strstr(label, SIZE_LABEL);
    out->size = size ? strtoll(size + strlen(SIZE_LABEL), NULL, 10) : 0;
    out->broke = strstr(label, BROKE_LABEL) != NULL;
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

/* A hold lasts as long as its key, whatever any clock says. */
static void read_hold(struct dfg_marker *lock, int64_t now)
{
    struct tm parts = { 0 };

    if (!strptime(lock->holder, HOLD_LABEL "%Y-%m-%dT%H:%M:%SZ", &parts))
        return;
    lock->hold_until = timegm(&parts) > now ? timegm(&parts) : now + 1;
    lock->hold_measured = !lock->lease;
}

void dfg_hold_measure(struct dfg_session *session)
{
    struct dfg_marker *hold = &session->cluster->lock;
    const struct dfg_member *member = dfg_healthy_voter(session, 0);
    Dfg__Lease lease = DFG__LEASE__INIT;

    if (!hold->hold_until || !hold->lease || !member ||
        !read_lease(&lease, session, member, hold->lease))
        return;

    int64_t end = session->world->date(session->world) + (lease.ttl > 0 ? lease.ttl : 1);
    if (end < hold->hold_until || end > hold->hold_until + SAME_TIME)
        hold->hold_until = end;
    hold->hold_measured = true;
}

static void read_killed(struct dfg_cluster *cluster, const Dfg__KeyValue *pair)
{
    char key[VALUE_SIZE];

    DFG_EACH_MEMBER (member, cluster)
        if (is_key(pair, (const char *)killed_key(key, member).data))
            member->killed_revision = pair->mod_revision;
}

void dfg_runner_keys_read(struct dfg_cluster *cluster, const Dfg__Range *range, int64_t now)
{
    cluster->lock = cluster->inflight = cluster->drained = cluster->handover =
        (struct dfg_marker){ 0 };
    cluster->date = now;
    DFG_EACH_MEMBER (member, cluster)
        member->killed_revision = 0;
    cluster->markers_known = range != NULL;
    for (size_t i = 0; range && i < range->n_kvs; i++) {
        if (is_key(range->kvs[i], DFG_LOCK_KEY))
            read_key(&cluster->lock, range->kvs[i], false);
        else if (is_key(range->kvs[i], DFG_INFLIGHT_KEY))
            read_key(&cluster->inflight, range->kvs[i], true);
        else if (is_key(range->kvs[i], DFG_DRAINED_KEY))
            read_key(&cluster->drained, range->kvs[i], true);
        else if (is_key(range->kvs[i], DFG_HANDOVER_KEY))
            read_key(&cluster->handover, range->kvs[i], false);
        else
            read_killed(cluster, range->kvs[i]);
    }
    read_hold(&cluster->lock, now);
}

enum dfg_fault dfg_write_nothing(struct dfg_session *session, int64_t rest_ms,
                                 struct defrag_error *why)
{
    int64_t id = dfg_new_lease_id(session);
    enum dfg_fault fault = dfg_grant_lease(session, id, SCRATCH_TTL_SECONDS, "grant a lease", why);

    if (fault)
        return fault;
    dfg_sleep(session, rest_ms);
    dfg_revoke_lease(session, id);
    dfg_sleep(session, rest_ms);
    return DFG_FAULT_NONE;
}

/* Reads and writes /etcd-defrag/sweep. */

#define LONGEST_WAIT DFG_SECOND

static struct dfg_call short_call(const struct dfg_session *session,
                                  const struct dfg_member *member, enum dfg_rpc rpc,
                                  const void *request)
{
    struct dfg_call call = dfg_call_to(session, member->url, rpc, request);

    if (call.timeout_ms > LONGEST_WAIT)
        call.timeout_ms = LONGEST_WAIT;
    return call;
}

/* The probe's read does not cover this key: a huge value would make every member look unhealthy. */
bool dfg_sweep_key_read(struct dfg_session *session)
{
    struct dfg_cluster *cluster = session->cluster;
    const struct dfg_member *member = dfg_healthy_voter(session, 0);
    Dfg__RangeRequest request = DFG__RANGE_REQUEST__INIT;

    if (!member)
        return false;
    request.key = DFG_BYTES(DFG_SWEEP_KEY);
    request.serializable = true;

    struct dfg_call call = short_call(session, member, DFG_RPC_RANGE, &request);
    call.max_reply = (size_t)2 * DFG_LAST_SWEEP_MAX_BYTES; /* The gateway sends base64. */
    dfg_call_start(session, &call);
    dfg_await(session, &call, 1, DFG_CANCEL_GRACEFUL);

    const Dfg__Range *range = call.reply;
    if (range && range->n_kvs > 0)
        dfg_last_sweep_parse(&cluster->last_sweep, (const char *)range->kvs[0]->value.data,
                             range->kvs[0]->value.len, cluster->id_text);
    dfg_call_drop(session, &call);
    return true;
}

/* The condition also keeps a delayed write from replacing the next runner's value. */
static bool put_if_locked(struct dfg_session *session, const struct dfg_member *member,
                          const char *value)
{
    Dfg__Compare lock_is_ours = DFG__COMPARE__INIT;
    Dfg__PutRequest put = DFG__PUT_REQUEST__INIT;
    Dfg__Operation operation = DFG__OPERATION__INIT;
    Dfg__TxnRequest request = DFG__TXN_REQUEST__INIT;

    lock_is_ours.key = DFG_BYTES(DFG_LOCK_KEY);
    lock_is_ours.target = DFG__COMPARE_TARGET__LEASE;
    lock_is_ours.lease = session->lock.lease;
    put.key = DFG_BYTES(DFG_SWEEP_KEY);
    put.value = (ProtobufCBinaryData){ strlen(value), (uint8_t *)value };
    operation.request_put = &put;
    request.compare = (Dfg__Compare *[]){ &lock_is_ours };
    request.success = (Dfg__Operation *[]){ &operation };
    request.n_compare = request.n_success = 1;

    struct dfg_call call = short_call(session, member, DFG_RPC_TXN, &request);
    dfg_call_start(session, &call);
    dfg_await(session, &call, 1, DFG_CANCEL_IMMEDIATE);

    const Dfg__Txn *reply = call.reply;
    bool written = reply && reply->succeeded;
    dfg_call_drop(session, &call);
    return written;
}

void dfg_sweep_key_write(struct dfg_session *session)
{
    struct dfg_cluster *cluster = session->cluster;
    const struct dfg_member *member = dfg_healthy_voter(session, 0);
    struct dfg_last_sweep sweep;

    if (!member || !session->lock.held || dfg_cluster_full(cluster) ||
        dfg_session_cancel_level(session) == DFG_CANCEL_IMMEDIATE ||
        !dfg_last_sweep_of_run(&sweep, cluster, session->host))
        return;

    char *value = dfg_last_sweep_print(&sweep, cluster->id_text);
    if (value && put_if_locked(session, member, value))
        cluster->last_sweep = sweep;
    free(value);
}
