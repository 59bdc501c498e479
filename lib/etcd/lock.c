/* Reads and writes the runners' keys. */
#include "etcd/lock.h"

#include "etcd/writes.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LOCK_TTL_SECONDS 60
#define SCRATCH_TTL_SECONDS 10
/* A Defragment needs a renewal this recent, so that the lease outlasts a delay in sending it. */
#define RENEWAL_GOOD_FOR (30 * DFG_SECOND)
#define VALUE_SIZE 512
#define HOLD_LABEL "hold until "
#define COUNT_LABEL "; calls="
#define COUNT_SIZE 64

/* The lock key is absent, or is still the hold that the last probe read. */
static Dfg__Compare lock_key_is_unchanged(const struct dfg_cluster *cluster)
{
    if (!cluster->lock.hold_revision)
        return dfg_compare(DFG_BYTES(DFG_LOCK_KEY), DFG__COMPARE_TARGET__VERSION, 0);
    return dfg_compare(DFG_BYTES(DFG_LOCK_KEY), DFG__COMPARE_TARGET__MOD,
                       cluster->lock.hold_revision);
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
    if (key->hold_revision && key->lease)
        dfg_revoke_lease(session, key->lease);
    *key = (struct dfg_marker){ .present = true, .lease = put.lease, .hold_until = until };
    dfg_format(key->holder, sizeof(key->holder), "%s", value);
    return true;
}

bool dfg_hold_delete(struct dfg_session *session, struct defrag_error *why)
{
    const struct dfg_marker *hold = &session->cluster->lock;

    if (!dfg_delete_key(session, DFG_BYTES(DFG_LOCK_KEY), hold->hold_revision, "release the hold",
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
    dfg_append_holder(value, sizeof(value) - COUNT_SIZE, session);
    dfg_append(value, sizeof(value), COUNT_LABEL "%lld@%lld", (long long)member->seen.defrags.calls,
               (long long)member->seen.defrags.started_at);
    put.value = (ProtobufCBinaryData){ strlen(value), (uint8_t *)value };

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

/* An election gives every lease its full term again, so a hold ends by the time in its value. */
static void read_hold(struct dfg_marker *lock, int64_t now)
{
    struct tm parts = { 0 };

    if (!strptime(lock->holder, HOLD_LABEL "%Y-%m-%dT%H:%M:%SZ", &parts))
        return;
    lock->hold_revision = lock->mod_revision;
    lock->hold_until = timegm(&parts);
    if (lock->hold_until <= now)
        *lock = (struct dfg_marker){ .lease = lock->lease, .hold_revision = lock->hold_revision };
}

void dfg_runner_keys_read(struct dfg_cluster *cluster, const Dfg__Range *range, int64_t now)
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
