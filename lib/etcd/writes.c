/* Sends leases and transactions through a healthy voter. */
#include "etcd/writes.h"

#include "util/error.h"
#include "util/host.h"

#include <string.h>
#include <unistd.h>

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
