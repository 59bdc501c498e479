/* Reads and writes /etcd-defrag/sweep. */
#include "etcd/sweep_key.h"

#include "core/last_sweep.h"

#include <stdlib.h>
#include <string.h>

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
