/* What only /metrics tells: work in flight, past pauses, the quota before 3.6, and the peers under
 * --local. A member need not have the page, and a slow one holds up no probe for long. */
#include "etcd/probe_metrics.h"

#define USUAL_WAIT DFG_SECOND
/* A page that has been late this often in a row gets only the short wait. */
#define LATE_TOO_OFTEN 2
#define SHORT_WAIT 100
/* Under --local nothing else shows the peers. This leaves time to act on the probe. */
#define LOCAL_WAIT (2 * DFG_SECOND)
/* No older than a new page would be over a long link. A defragmentation that began and ended since
 * is missing from the page's count of calls, but one so short does no harm. */
#define STILL_FRESH 100

static struct dfg_page *page_for(struct dfg_session *session, const struct dfg_member *member)
{
    return &session->pages[member - session->cluster->members];
}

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
static const Dfg__Metrics *metrics_in(const struct dfg_call *call)
{
    const Dfg__Metrics *metrics = call->reply;

    return metrics && metrics->quota ? metrics : NULL;
}

static void read_metrics(struct dfg_session *session, struct dfg_member *member,
                         const struct dfg_call *call)
{
    const Dfg__Metrics *metrics = metrics_in(call);

    if (session->settings->local)
        read_peers(session->cluster, metrics);
    if (!metrics)
        return;
    if (member->quota == DFG_UNKNOWN)
        member->quota = metrics->quota < 0 ? DFG_NO_QUOTA : metrics->quota;
    if (metrics->defrag_count > 0 && metrics->defrag_total_ms > 0)
        member->past_pause_ms = metrics->defrag_total_ms / metrics->defrag_count;
    session->cluster->keys_by_metrics = metrics->keys;
    read_work_in_flight(&member->seen, metrics);
}

/* We spare the members that this run is done with. */
static bool is_wanted(const struct dfg_session *session, const struct dfg_member *member)
{
    if (!session->wants_metrics && !session->settings->local)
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

void dfg_pages_ask(struct dfg_session *session, const struct dfg_member *member)
{
    struct dfg_call *call = &page_for(session, member)->call;

    if (call->url || member->remote || !is_wanted(session, member) ||
        !dfg_routes_has_answered(&session->routes, member))
        return;
    request_page(session, call, member->url);
}

/* If a decision may depend on the page, the first request for it gets the whole timeout. */
static int64_t allowed_wait(struct dfg_session *session, const struct dfg_member *member)
{
    bool decisive = member->quota == DFG_UNKNOWN || session->settings->max_pause != DFG_UNKNOWN;

    if (decisive && member->seen.answered && !page_for(session, member)->awaited_before)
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

/* Returns the preset's metrics port at the address that this member alone advertises, or NULL. A
 * loopback address may be forwarded, and another client port is another cluster's. */
static const char *peer_metrics_url(struct dfg_session *session, const struct dfg_member *member)
{
    const struct dfg_distribution *distribution = session->connection->distribution;
    const struct dfg_route *route = dfg_routes_find(&session->routes, member->url);
    char *url = session->routes.metrics_urls[member - session->cluster->members];
    struct dfg_endpoint client, usual;
    struct defrag_error unused;

    if (!distribution || !distribution->metrics_port || !route || route->loopback ||
        route->advertisers != 1 || route->advertiser != member->id ||
        dfg_endpoint_parse(&client, route->url, true, &unused) != DEFRAG_OK ||
        dfg_endpoint_parse(&usual, distribution->urls[0].client, true, &unused) != DEFRAG_OK ||
        client.port != usual.port)
        return NULL;
    dfg_format(url, DFG_URL_SIZE, "https://%s:%d", client.host, distribution->metrics_port);
    return url;
}

/* The client port is tried first, as a distribution's older releases have no other. */
static void await_any_page(struct dfg_session *session, struct dfg_call *call,
                           const struct dfg_member *member)
{
    const char *local_url = local_metrics_url(session, member);
    const char *separate_url = local_url ? local_url : peer_metrics_url(session, member);

    await_page(session, call, allowed_wait(session, member));
    if (!separate_url || !call->done || call->fault == DFG_FAULT_TIMEOUT || metrics_in(call))
        return;
    dfg_call_drop(session, call);
    request_page(session, call, separate_url);
    await_page(session, call, allowed_wait(session, member));
}

/* A frozen member's page says what it is waiting for. */
static bool is_alive(const struct dfg_member *member)
{
    return member->seen.answered || member->seen.health == DEFRAG_FROZEN;
}

static void await_page_once(struct dfg_session *session, struct dfg_member *member)
{
    struct dfg_page *page = page_for(session, member);
    struct dfg_call *call = &page->call;

    if (!call->url || page->awaited || !is_alive(member))
        return;
    await_any_page(session, call, member);
    page->awaited = true;
    if (!member->seen.answered)
        return;
    page->awaited_before = true;
    member->late_metrics =
        !call->done || call->fault == DFG_FAULT_TIMEOUT ? member->late_metrics + 1 : 0;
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
        dfg_report_warn(session->report, session->caller,
                        "%s tells its quota (%s), which we assume for the members that do not; if "
                        "theirs differs, give --etcd-storage-quota-bytes",
                        local->name,
                        local->quota == DFG_NO_QUOTA ? "none" : DFG_SIZE(local->quota));
    }
}

void dfg_pages_collect(struct dfg_session *session)
{
    /* Some members have only just shown which URL is theirs. */
    DFG_EACH_MEMBER (member, session->cluster)
        if (is_alive(member))
            dfg_pages_ask(session, member);
    DFG_EACH_MEMBER (member, session->cluster)
        await_page_once(session, member);
    DFG_EACH_MEMBER (member, session->cluster) {
        struct dfg_call *call = &page_for(session, member)->call;

        /* The probe has cleared the URL if another member answered there. */
        if (call->url && member->url[0])
            read_metrics(session, member, call);
        if (member->seen.answered && member->quota == DFG_UNKNOWN)
            member->quota = session->settings->quota;
        if (call->reply && call->started_at < session->probed_at)
            session->probed_at = call->started_at;
        if (!call->done)
            dfg_call_drop(session, call);
    }
    assume_local_quota(session);
}

static void forget(struct dfg_session *session, struct dfg_page *page)
{
    dfg_call_drop(session, &page->call);
    *page = (struct dfg_page){ .awaited_before = page->awaited_before };
}

void dfg_pages_forget(struct dfg_session *session)
{
    for (size_t i = 0; i < DFG_MAX_MEMBERS; i++)
        forget(session, &session->pages[i]);
}

void dfg_pages_forget_old(struct dfg_session *session)
{
    for (struct dfg_page *page = session->pages; page < session->pages + DFG_MAX_MEMBERS; page++)
        if (page->call.fault || dfg_uptime(session) - page->call.started_at > STILL_FRESH)
            forget(session, page);
}

void dfg_pages_ask_ahead(struct dfg_session *session)
{
    dfg_pages_forget(session);
    if (!session->nearby)
        return; /* They would be too old by then. */
    DFG_EACH_MEMBER (member, session->cluster)
        dfg_pages_ask(session, member);
}
