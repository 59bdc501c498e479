/* What only /metrics tells: work in flight, the quota before 3.6, and the peers under --local.
 * A member need not have the page. */
#include "probe/metrics.h"

/* As long as can be, while there is still time to act on the probe. */
#define PAGE_WAIT (2 * DFG_SECOND)

static bool is_active(const Dfg__Metrics *metrics, uint64_t peer)
{
    for (size_t i = 0; i < metrics->n_active_peers; i++)
        if (metrics->active_peers[i] == peer)
            return true;
    return false;
}

/* Whether only this member's page can show us some of the others. */
static bool shows_peers(const struct dfg_cluster *cluster, const struct dfg_member *member)
{
    DFG_EACH_MEMBER (peer, cluster)
        if (peer->unseen && !peer->learner && !member->remote)
            return true;
    return false;
}

static void read_peers(struct dfg_cluster *cluster, const Dfg__Metrics *metrics)
{
    cluster->peers_unknown = !metrics;
    DFG_EACH_MEMBER (peer, cluster) {
        if (!peer->unseen || !peer->started)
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
static const Dfg__Metrics *metrics_in(const struct dfg_call *call)
{
    const Dfg__Metrics *metrics = call->reply;

    return metrics && metrics->quota ? metrics : NULL;
}

static void read_metrics(struct dfg_session *session, struct dfg_member *member,
                         const struct dfg_call *call)
{
    const Dfg__Metrics *metrics = metrics_in(call);

    if (shows_peers(session->cluster, member))
        read_peers(session->cluster, metrics);
    if (!metrics)
        return;
    if (member->quota == DFG_UNKNOWN)
        member->quota = metrics->quota < 0 ? DFG_NO_QUOTA : metrics->quota;
    session->cluster->keys_by_metrics = metrics->keys;
    read_work_in_flight(&member->seen, metrics);
}

static bool is_wanted(const struct dfg_session *session, const struct dfg_member *member)
{
    if (shows_peers(session->cluster, member))
        return true;
    if (session->wants_metrics)
        return !member->learner || member->quota == DFG_UNKNOWN;
    return member->seen.answered && member->quota == DFG_UNKNOWN;
}

static void request_page(struct dfg_session *session, struct dfg_page *page, const char *url)
{
    page->call = dfg_call_to(session, url, DFG_RPC_METRICS, NULL);
    dfg_call_start(session, &page->call);
}

void dfg_page_ask(struct dfg_session *session, struct dfg_page *page,
                  const struct dfg_member *member)
{
    if (page->call.url || !is_wanted(session, member) ||
        !dfg_routes_has_answered(&session->routes, member))
        return;
    page->asked_at = dfg_uptime(session);
    request_page(session, page, member->url);
}

/* Returns the preset's separate metrics URL if this is the node's own member, and else NULL. */
static const char *local_metrics_url(const struct dfg_session *session,
                                     const struct dfg_member *member)
{
    const struct dfg_distribution *distribution = session->connection->distribution;

    for (size_t i = 0; distribution && i < DFG_MAX_LOCAL_URLS; i++) {
        const struct dfg_local_urls *urls = &distribution->urls[i];

        if (urls->metrics && dfg_routes_answerer(&session->routes, urls->client) == member->id)
            return urls->metrics;
    }
    return NULL;
}

/* The preset's metrics port at the address that this member alone advertises. A loopback address
 * may be forwarded, and another client port is another cluster's. */
static void find_peer_metrics_url(char out[DFG_URL_SIZE], struct dfg_session *session,
                                  const struct dfg_member *member)
{
    const struct dfg_distribution *distribution = session->connection->distribution;
    const struct dfg_route *route = dfg_routes_find(&session->routes, member->url);
    struct dfg_endpoint client, usual;
    struct defrag_error unused;

    if (!distribution || !distribution->metrics_port || !route || route->loopback ||
        route->advertisers != 1 || route->advertiser != member->id ||
        dfg_endpoint_parse(&client, route->url, true, &unused) != DEFRAG_OK ||
        dfg_endpoint_parse(&usual, distribution->urls[0].client, true, &unused) != DEFRAG_OK ||
        client.port != usual.port)
        return;
    dfg_format(out, DFG_URL_SIZE, "https://%s:%d", client.host, distribution->metrics_port);
}

static bool is_late(const struct dfg_call *call)
{
    return call->url && (!call->done || call->fault == DFG_FAULT_TIMEOUT);
}

/* The client port is tried first, as a distribution's older releases have no other. */
static void try_separate_port(struct dfg_session *session, struct dfg_page *page,
                              const struct dfg_member *member)
{
    if (!page->call.url || page->separate_url[0] || is_late(&page->call) || metrics_in(&page->call))
        return;

    const char *local_url = local_metrics_url(session, member);
    if (local_url)
        dfg_format(page->separate_url, sizeof(page->separate_url), "%s", local_url);
    else
        find_peer_metrics_url(page->separate_url, session, member);
    if (!page->separate_url[0])
        return;
    dfg_call_drop(session, &page->call);
    request_page(session, page, page->separate_url);
}

/* Asks for the pages that are missing. Returns until when some page is to be waited for, or 0. */
static int64_t pursue_pages(struct dfg_session *session, struct dfg_page *pages)
{
    int64_t deadline = 0;

    DFG_EACH_MEMBER (member, session->cluster) {
        struct dfg_page *page = &pages[member - session->cluster->members];

        /* A frozen member's page says what it is waiting for. */
        if (!member->seen.answered && member->seen.health != DEFRAG_FROZEN)
            continue;
        /* It may only just have shown which URL is its own. */
        dfg_page_ask(session, page, member);
        try_separate_port(session, page, member);
        if (page->call.url && !page->call.done && page->asked_at + PAGE_WAIT > deadline)
            deadline = page->asked_at + PAGE_WAIT;
    }
    return deadline;
}

/* For members whose metrics ports are out of reach. A distribution's nodes usually share one
 * configuration. */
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
        dfg_session_warn(session,
                         "%s tells its quota (%s), which we assume for the members that do not; if "
                         "theirs differs, give --etcd-storage-quota-bytes",
                         local->name,
                         local->quota == DFG_NO_QUOTA ? "none" : DFG_SIZE(local->quota));
    }
}

void dfg_page_collect_all(struct dfg_session *session, struct dfg_page *pages)
{
    for (int64_t deadline; (deadline = pursue_pages(session, pages)) > dfg_uptime(session) &&
                           !dfg_session_must_stop(session, dfg_probe_cancel_level(session));)
        dfg_wait_once(session, deadline);
    session->cluster->peers_unknown = false;
    DFG_EACH_MEMBER (member, session->cluster) {
        struct dfg_call *call = &pages[member - session->cluster->members].call;

        /* The probe has cleared the URL if another member answered there. */
        if (call->url && member->url[0])
            read_metrics(session, member, call);
        if (member->seen.answered && member->quota == DFG_UNKNOWN)
            member->quota = session->settings->quota;
        member->late_metrics = is_late(call);
        dfg_call_drop(session, call);
    }
    assume_local_quota(session);
}
