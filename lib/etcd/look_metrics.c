/* What only /metrics tells: the quota before 3.6, past pauses, and the peers under --local. */
#include "etcd/look.h"

static bool is_active(const Pb__Metrics *metrics, uint64_t peer)
{
    for (size_t i = 0; i < metrics->n_active_peers; i++)
        if (metrics->active_peers[i] == peer)
            return true;
    return false;
}

static void read_peers(struct dfg_cluster *cluster, const Pb__Metrics *metrics)
{
    cluster->peers_unknown = !metrics && dfg_cluster_voters(cluster) > 1;
    DFG_EACH_MEMBER (peer, cluster) {
        if (!peer->remote || !peer->started)
            continue;
        dfg_sighting_clear(&peer->seen);
        if (metrics && is_active(metrics, peer->id))
            peer->seen.health = DFG_CONNECTED;
        else
            dfg_format(peer->seen.problem, sizeof(peer->seen.problem), "%s",
                       metrics ? "the local member has no connection to it"
                               : "there are no metrics to show whether it is up");
    }
}

static void read_metrics(struct dfg_session *session, struct dfg_member *member,
                         const struct dfg_call *call)
{
    const Pb__Metrics *metrics = call->reply;

    if (metrics && !metrics->quota)
        metrics = NULL; /* Some other server's page. */
    if (metrics && member->quota == DFG_UNKNOWN)
        member->quota = metrics->quota < 0 ? DFG_NO_QUOTA : metrics->quota;
    if (metrics && metrics->defrag_count > 0 && metrics->defrag_total_ms > 0)
        member->past_pause_ms = metrics->defrag_total_ms / metrics->defrag_count;
    if (session->options->local)
        read_peers(session->cluster, metrics);
    session->metrics_read[member - session->cluster->members] = call->fault != DFG_FAULT_TIMEOUT;
}

static bool needs_metrics(const struct dfg_session *session, size_t index,
                          enum dfg_metrics_need need)
{
    const struct dfg_member *member = &session->cluster->members[index];

    if (!member->seen.answered)
        return false;
    if (need == DFG_FOR_FORECAST)
        return !session->metrics_read[index] && !member->learner;
    return session->options->local ||
           (!session->metrics_read[index] && member->quota == DFG_UNKNOWN);
}

void dfg_look_at_metrics(struct dfg_session *session, enum dfg_metrics_need need)
{
    struct dfg_cluster *cluster = session->cluster;
    struct dfg_call calls[DFG_MAX_MEMBERS];

    for (size_t i = 0; i < cluster->count; i++) {
        bool needed = needs_metrics(session, i, need);

        calls[i] =
            dfg_call_to(session, needed ? cluster->members[i].url : NULL, DFG_RPC_METRICS, NULL);
        if (needed)
            dfg_call_start(session, &calls[i]);
    }
    dfg_await(session, calls, cluster->count, dfg_look_ends_at(session));
    for (size_t i = 0; i < cluster->count; i++) {
        struct dfg_member *member = &cluster->members[i];

        if (calls[i].url)
            read_metrics(session, member, &calls[i]);
        if (member->seen.answered && member->quota == DFG_UNKNOWN)
            member->quota = session->options->quota;
        dfg_call_drop(session, &calls[i]);
    }
}
