/* Recognises the store of a Kubernetes API server by its keys. */
#include "etcd/kubernetes.h"

#include "core/order.h"

/* An empty end asks for one key. */
static bool has_keys(struct dfg_session *session, ProtobufCBinaryData from, ProtobufCBinaryData end)
{
    const struct dfg_member *member = dfg_first_healthy_voter(session->cluster);
    Dfg__RangeRequest request = DFG__RANGE_REQUEST__INIT;

    if (!member)
        return false;
    request.key = from;
    request.range_end = end;
    request.serializable = request.count_only = true;

    struct dfg_call call = dfg_call_to(session, member->url, DFG_RPC_RANGE, &request);
    dfg_call_start(session, &call);
    dfg_await(session, &call, 1, DFG_CANCEL_GRACEFUL);

    const Dfg__Range *range = call.reply;
    bool found = range && range->count > 0;
    dfg_call_drop(session, &call);
    return found;
}

enum dfg_kubernetes dfg_detect_kubernetes(struct dfg_session *session)
{
    /* Written every five minutes, outside whatever --etcd-prefix says. */
    if (has_keys(session, DFG_BYTES("compact_rev_key"), DFG_BYTES("")))
        return DFG_KUBERNETES_COMPACTING;
    /* The default prefix, and OpenShift's. */
    if (has_keys(session, DFG_BYTES("/registry/"), DFG_BYTES("/registry0")) ||
        has_keys(session, DFG_BYTES("/kubernetes.io/"), DFG_BYTES("/kubernetes.io0")))
        return DFG_KUBERNETES;
    return DFG_NOT_KUBERNETES;
}
