/* What only /metrics tells: work in flight, past pauses, the quota before 3.6, and the peers under
 * --local. A member need not have the page, and a slow one holds up no probe for long. */
#include "etcd/probe.h"

#include <string.h>

#define USUAL_WAIT DFG_SECOND
/* A page that has been late this often in a row gets only the short wait. */
#define LATE_TOO_OFTEN 2
#define SHORT_WAIT 100
/* Under --local nothing else shows the peers. This leaves time to act on the probe. */
#define LOCAL_WAIT (2 * DFG_SECOND)

static bool is_active(const Dfg__Metrics *metrics, uint64_t peer)
{
    for (size_t i = 0; i < metrics->n_active_peers; i++)
        if (metrics->active_peers[i] == peer)
            return true;
    return false;
}

static void read_peers(struct dfg_cluster *cluster, const Dfg__Metrics *metrics)
{
    cluster->peers_unknown = !metrics && dfg_cluster_voters(cluster) > 1;
    DFG_EACH_MEMBER (peer, cluster) {
        if (!peer->remote || !peer->started)
            continue;
        dfg_member_status_clear(&peer->seen);
        if (metrics && is_active(metrics, peer->id))
            peer->seen.health = DEFRAG_CONNECTED;
        else
            dfg_format(peer->seen.problem, sizeof(peer->seen.problem), "%s",
                       metrics ? "the local member has no connection to it"
                               : "there are no metrics to show whether it is up");
    }
}

static void read_work_in_flight(struct dfg_member_status *seen, const Dfg__Metrics *metrics)
{
    seen->defrags = (struct dfg_call_count){ metrics->started_at, metrics->defrags_received };
    seen->sending_snapshot = metrics->snapshots_in_flight > 0;
    /* The gauge misses a call that is queued, and older releases lack it. */
    seen->defragmenting =
        metrics->defrag_running || metrics->defrags_received > metrics->defrags_answered;
    if (!seen->defragmenting)
        return;
    seen->health = DEFRAG_FROZEN;
    seen->remedy = NULL;
    dfg_format(seen->problem, sizeof(seen->problem), "its metrics show a defragmentation %s",
               seen->sending_snapshot ? "that waits for a backup to end" : "in flight");
}

/* Returns NULL if there is no page, or if it is not etcd's. */
static const Dfg__Metrics *page_of(const struct dfg_call *call)
{
    const Dfg__Metrics *metrics = call->reply;

    return metrics && metrics->quota ? metrics : NULL;
}

static void read_metrics(struct dfg_session *session, struct dfg_member *member,
                         const struct dfg_call *call)
{
    const Dfg__Metrics *metrics = page_of(call);
    bool late = !call->done || call->fault == DFG_FAULT_TIMEOUT;

    if (session->settings->local)
        read_peers(session->cluster, metrics);
    if (member->seen.answered) {
        member->late_metrics = late ? member->late_metrics + 1 : 0;
        session->metrics_read[member - session->cluster->members] = true;
    }
    if (!metrics)
        return;
    if (member->quota == DFG_UNKNOWN)
        member->quota = metrics->quota < 0 ? DFG_NO_QUOTA : metrics->quota;
    if (metrics->defrag_count > 0 && metrics->defrag_total_ms > 0)
        member->past_pause_ms = metrics->defrag_total_ms / metrics->defrag_count;
    read_work_in_flight(&member->seen, metrics);
}

/* A page costs the member some milliseconds, so we spare those that this run is done with. */
static bool is_wanted(const struct dfg_session *session, const struct dfg_member *member)
{
    if (session->settings->metrics_only_for_quota)
        return member->seen.answered && member->quota == DFG_UNKNOWN;
    if (session->settings->local || member->quota == DFG_UNKNOWN)
        return true;
    return !member->learner &&
           (member->record.order == 0 || session->cluster->inflight.member == member->id);
}

static void request_page(struct dfg_session *session, struct dfg_call *call, const char *url)
{
    *call = dfg_call_to(session, url, DFG_RPC_METRICS, NULL);
    dfg_call_start(session, call);
}

void dfg_metrics_ask(struct dfg_session *session, struct dfg_call *call,
                     const struct dfg_member *member)
{
    if (call->url || member->remote || !is_wanted(session, member) ||
        !dfg_routes_has_answered(&session->routes, member))
        return;
    request_page(session, call, member->url);
}

/* If a decision may depend on the page, the first request for it gets the whole timeout. */
static int64_t allowed_wait(const struct dfg_session *session, const struct dfg_member *member)
{
    bool decisive = member->quota == DFG_UNKNOWN || session->settings->max_pause != DFG_UNKNOWN;

    if (decisive && !session->metrics_read[member - session->cluster->members])
        return session->command_timeout;
    if (session->settings->local)
        return LOCAL_WAIT;
    return member->late_metrics < LATE_TOO_OFTEN ? USUAL_WAIT : SHORT_WAIT;
}

static void await_page(struct dfg_session *session, const struct dfg_call *call, int64_t allowed)
{
    int64_t deadline = call->started_at + allowed;

    for (int64_t now; (now = dfg_uptime(session)) < deadline;) {
        int64_t tick = now + DFG_TICK_MS;

        if (dfg_await_until(session, call, 1, tick < deadline ? tick : deadline) ||
            dfg_session_must_stop(session, dfg_probe_cancel_level(session)))
            return;
    }
}

static bool leads_to(const struct dfg_session *session, const char *url,
                     const struct dfg_member *member)
{
    for (size_t i = 0; i < session->routes.count; i++) {
        const struct dfg_route *route = &session->routes.list[i];

        if (strcmp(route->url, url) == 0)
            return route->answerer == member->id && !route->shifting;
    }
    return false;
}

/* Returns the preset's separate metrics URL if this is the node's own member, and else NULL. */
static const char *local_metrics_url(const struct dfg_session *session,
                                     const struct dfg_member *member)
{
    const struct dfg_distribution *distribution = session->connection->distribution;

    for (size_t i = 0; distribution && i < DFG_MAX_LOCAL_URLS; i++) {
        const struct dfg_local_urls *urls = &distribution->urls[i];

        if (urls->metrics && leads_to(session, urls->client, member))
            return urls->metrics;
    }
    return NULL;
}

/* The client port is tried first, as a distribution's older releases have no other. */
static void await_any_page(struct dfg_session *session, struct dfg_call *call,
                           const struct dfg_member *member)
{
    const char *separate_url = local_metrics_url(session, member);

    await_page(session, call, allowed_wait(session, member));
    if (!separate_url || !call->done || call->fault == DFG_FAULT_TIMEOUT || page_of(call))
        return;
    dfg_call_drop(session, call);
    request_page(session, call, separate_url);
    await_page(session, call, allowed_wait(session, member));
}

/* The other members' metrics ports are out of reach, and such a distribution's nodes usually share
 * one configuration. */
static void assume_local_quota(struct dfg_session *session)
{
    const struct dfg_member *local = NULL;

    DFG_EACH_MEMBER (member, session->cluster)
        if (member->quota != DFG_UNKNOWN && local_metrics_url(session, member))
            local = member;
    DFG_EACH_MEMBER (member, session->cluster) {
        if (!local || !member->seen.answered || member->quota != DFG_UNKNOWN)
            continue;
        member->quota = local->quota;
        dfg_report_warn(session->report, session->caller,
                        "%s tells its quota (%s), which we assume for the members that do not; if "
                        "theirs differs, give --etcd-storage-quota-bytes",
                        local->name,
                        local->quota == DFG_NO_QUOTA ? "none" : DFG_SIZE(local->quota));
    }
}

void dfg_metrics_collect(struct dfg_session *session, struct dfg_call *calls)
{
    struct dfg_cluster *cluster = session->cluster;

    /* Some members have only just shown which URL is theirs. */
    for (size_t i = 0; i < cluster->count; i++)
        if (cluster->members[i].seen.answered)
            dfg_metrics_ask(session, &calls[i], &cluster->members[i]);
    for (size_t i = 0; i < cluster->count; i++)
        if (calls[i].url && cluster->members[i].seen.answered)
            await_any_page(session, &calls[i], &cluster->members[i]);
    for (size_t i = 0; i < cluster->count; i++) {
        struct dfg_member *member = &cluster->members[i];

        /* The probe has cleared the URL if another member answered there. */
        if (calls[i].url && member->url[0])
            read_metrics(session, member, &calls[i]);
        if (member->seen.answered && member->quota == DFG_UNKNOWN)
            member->quota = session->settings->quota;
        dfg_call_drop(session, &calls[i]);
    }
    assume_local_quota(session);
}
