/* Finds the compaction revision, and counts keys. */
#include "etcd/keyspace.h"

#include "core/order.h"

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
