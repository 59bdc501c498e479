/* Reads the store's history and size, and sends leases and transactions, through a healthy voter.
 */
#include "etcd/keyspace.h"

#include "core/cluster.h"
#include "util/system.h"
#include "util/text.h"

#include <string.h>
#include <unistd.h>

/* Finds the compaction revision, and counts keys. */

/* Leaves *count alone after a fault. */
static enum dfg_fault ask_for_count(int64_t *count, struct dfg_session *session,
                                    const struct dfg_member *reader, Dfg__RangeRequest *request)
{
    struct dfg_call call = dfg_call_to(session, reader->url, DFG_RPC_RANGE, request);

    request->serializable = request->count_only = true;
    dfg_call_start(session, &call);
    dfg_await(session, &call, 1, DFG_CANCEL_GRACEFUL);
    if (call.reply)
        *count = ((const Dfg__Range *)call.reply)->count;
    dfg_call_drop(session, &call);
    return call.fault;
}

static enum dfg_fault read_at(struct dfg_session *session, const struct dfg_member *reader,
                              int64_t revision)
{
    Dfg__RangeRequest request = DFG__RANGE_REQUEST__INIT;
    int64_t count = 0;

    request.key = DFG_BYTES(DFG_LOCK_KEY);
    request.revision = revision;
    return ask_for_count(&count, session, reader, &request);
}

bool dfg_keyspace_keeps(struct dfg_session *session, int64_t revision)
{
    const struct dfg_member *reader = dfg_first_healthy_voter(session->cluster);

    return reader && read_at(session, reader, revision) == DFG_FAULT_NONE;
}

/* etcd tells its compaction revision only by refusing to read below it. */
static bool find_floor(int64_t *floor, struct dfg_session *session, const struct dfg_member *reader)
{
    int64_t low = 1;
    int64_t high = reader->seen.revision;

    for (int64_t trial = 1; low < high; trial = low + (high - low) / 2) {
        enum dfg_fault fault = read_at(session, reader, trial);

        if (fault == DFG_FAULT_COMPACTED)
            low = trial + 1;
        else if (!fault)
            high = trial;
        else
            return false;
    }
    *floor = low;
    return true;
}

bool dfg_keyspace_history(struct dfg_history *out, struct dfg_session *session)
{
    const struct dfg_member *reader = dfg_first_healthy_voter(session->cluster);

    if (!reader || !find_floor(&out->floor, session, reader))
        return false;
    out->kept = reader->seen.revision > out->floor ? reader->seen.revision - out->floor : 0;
    out->keys = DFG_UNKNOWN;
    return true;
}

/* An empty end asks for one key. */
static int64_t count_keys(struct dfg_session *session, ProtobufCBinaryData from,
                          ProtobufCBinaryData end)
{
    const struct dfg_member *reader = dfg_first_healthy_voter(session->cluster);
    Dfg__RangeRequest request = DFG__RANGE_REQUEST__INIT;
    int64_t count = DFG_UNKNOWN;

    request.key = from;
    request.range_end = end;
    if (reader)
        ask_for_count(&count, session, reader, &request);
    return count;
}

int64_t dfg_keyspace_count(struct dfg_session *session)
{
    return count_keys(session, DFG_BYTES("\0"), DFG_BYTES("\0"));
}

enum dfg_kubernetes dfg_keyspace_kubernetes(struct dfg_session *session)
{
    /* Written every five minutes, outside whatever --etcd-prefix says. */
    if (count_keys(session, DFG_BYTES("compact_rev_key"), DFG_BYTES("")) > 0)
        return DFG_KUBERNETES_COMPACTING;
    /* The default prefix, and OpenShift's. */
    if (count_keys(session, DFG_BYTES("/registry/"), DFG_BYTES("/registry0")) > 0 ||
        count_keys(session, DFG_BYTES("/kubernetes.io/"), DFG_BYTES("/kubernetes.io0")) > 0)
        return DFG_KUBERNETES;
    return DFG_NOT_KUBERNETES;
}

/* Sends leases and transactions through a healthy voter. */

#define RELEASE_ATTEMPTS 3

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

int64_t dfg_new_lease_id(const struct dfg_session *session)
{
    return (int64_t)(session->world->random(session->world) >> 1 | 1);
}

enum dfg_fault dfg_grant_lease(struct dfg_session *session, int64_t id, int64_t ttl,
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

bool dfg_revoke_lease(struct dfg_session *session, int64_t id)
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

Dfg__Compare dfg_compare(ProtobufCBinaryData key, Dfg__CompareTarget target, int64_t value)
{
    Dfg__Compare condition = DFG__COMPARE__INIT;

    condition.key = key;
    condition.target = target;
    condition.lease = target == DFG__COMPARE_TARGET__LEASE ? value : 0;
    condition.mod_revision = target == DFG__COMPARE_TARGET__MOD ? value : 0;
    return condition;
}

int64_t dfg_commit_change(struct dfg_session *session, struct dfg_change *change,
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
        if (!revision)
            dfg_fail(why, DEFRAG_EDEFERRED, "cannot %s: another runner came first",
                     change->purpose);
    }
    dfg_call_drop(session, &call);
    return revision;
}

bool dfg_delete_key(struct dfg_session *session, ProtobufCBinaryData key, int64_t revision,
                    const char *purpose, struct defrag_error *why)
{
    Dfg__DeleteRequest remove = DFG__DELETE_REQUEST__INIT;

    remove.key = key;

    struct dfg_change change = { .purpose = purpose,
                                 .remove = &remove,
                                 .condition_count = 1,
                                 .conditions = { dfg_compare(remove.key, DFG__COMPARE_TARGET__MOD,
                                                             revision) } };
    return dfg_commit_change(session, &change, why) > 0;
}

ProtobufCBinaryData dfg_append_holder(char *text, size_t size, const struct dfg_session *session)
{
    dfg_append(text, size, "%s (pid %d%s%s) since %s", dfg_this_host().name, (int)getpid(),
               session->caller->object ? ", for " : "",
               session->caller->object ? session->caller->object : "",
               dfg_date_words(session->world->date(session->world)).text);
    return (ProtobufCBinaryData){ strlen(text), (uint8_t *)text };
}
