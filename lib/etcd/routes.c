#include "etcd/routes.h"

#include "etcd/session.h"

#include <stdlib.h>
#include <string.h>

#define EACH_ROUTE(route, routes)                                                                  \
    for (__typeof__ (&(routes)->list[0])(route) = (routes)->list;                                  \
         (route) < (routes)->list + (routes)->count; (route)++)

static struct dfg_route *find_route(struct dfg_routes *routes, const char *url)
{
    EACH_ROUTE (route, routes)
        if (strcmp(route->url, url) == 0)
            return route;
    return NULL;
}

struct dfg_route *dfg_routes_add(struct dfg_routes *routes, const struct dfg_endpoint *endpoint)
{
    struct dfg_route *route = find_route(routes, endpoint->url);

    if (route || routes->count == DFG_MAX_ROUTES)
        return route;
    route = &routes->list[routes->count++];
    *route = (struct dfg_route){ .loopback = dfg_endpoint_is_loopback(endpoint) };
    memcpy(route->url, endpoint->url, sizeof(route->url));
    return route;
}

/* A password that was given for TLS does not follow a member's word into cleartext. */
static bool may_follow(const struct dfg_connection *connection, const struct dfg_endpoint *endpoint)
{
    bool all_tls = true;

    for (size_t i = 0; i < connection->count; i++)
        all_tls &= connection->endpoints[i].tls;
    if (connection->user && all_tls && !endpoint->tls)
        return false;
    return !(connection->network_only && endpoint->socket[0]);
}

static void learn_member(struct dfg_session *session, const Dfg__Member *member)
{
    for (size_t i = 0; i < member->n_clienturls; i++) {
        struct dfg_endpoint endpoint;
        struct defrag_error err;

        if (dfg_endpoint_parse(&endpoint, member->clienturls[i], false, &err) != DEFRAG_OK ||
            !may_follow(session->connection, &endpoint))
            continue;

        struct dfg_route *route = dfg_routes_add(&session->routes, &endpoint);
        if (route && route->advertiser != member->id) {
            route->advertisers++;
            route->advertiser = member->id;
        }
    }
}

/* A member that has several URLs to itself may have put a load balancer among them. */
static void mark_sole_route(struct dfg_routes *routes, uint64_t member)
{
    struct dfg_route *own = NULL;

    EACH_ROUTE (route, routes) {
        if (route->advertisers != 1 || route->advertiser != member)
            continue;
        if (own)
            return;
        own = route;
    }
    if (own)
        own->sole = true;
}

/* The member that this URL may be used for, or 0. */
static uint64_t owner(const struct dfg_session *session, const struct dfg_route *route)
{
    if (route->shifting || route->foreign || (session->settings->local && !route->given))
        return 0;
    if (route->sole && (!route->answerer || route->answerer == route->advertiser))
        return route->advertiser;
    return route->proven ? route->answerer : 0;
}

void dfg_routes_learn(struct dfg_session *session, const Dfg__MemberList *list)
{
    struct dfg_routes *routes = &session->routes;
    struct dfg_cluster *cluster = session->cluster;

    EACH_ROUTE (route, routes) {
        route->advertisers = 0;
        route->advertiser = 0;
        route->sole = false;
    }
    for (size_t i = 0; i < list->n_members; i++)
        learn_member(session, list->members[i]);
    DFG_EACH_MEMBER (member, cluster)
        mark_sole_route(routes, member->id);

    bool shared_loopback = false;
    bool any_own = false;
    EACH_ROUTE (route, routes) {
        struct dfg_member *member = dfg_cluster_find(cluster, owner(session, route));

        if (member && !member->url[0] && !member->remote)
            memcpy(member->url, route->url, sizeof(member->url));
        shared_loopback |= route->loopback && route->advertisers > 1;
        any_own |= route->advertisers == 1;
    }
    cluster->loopback_only = shared_loopback && !any_own;
}

bool dfg_routes_witness(struct dfg_session *session, const char *url, const Dfg__Header *header,
                        uint64_t member)
{
    struct dfg_route *route = find_route(&session->routes, url);

    if (!route || !header || !header->member_id)
        return false;
    route->foreign |= header->cluster_id != session->cluster->id;
    route->shifting |= route->answerer && route->answerer != header->member_id;
    route->answerer = header->member_id;
    return !route->foreign && !route->shifting && route->answerer == member;
}

bool dfg_routes_has_answered(struct dfg_session *session, const struct dfg_member *member)
{
    const struct dfg_route *route = find_route(&session->routes, member->url);

    return route && route->answerer == member->id;
}

/* MemberList answers even from a frozen member, but a learner has only Status. */
static void start_probe(struct dfg_session *session, struct dfg_call *call,
                        const struct dfg_route *route)
{
    *call = dfg_call_to(session, route->url, route->learner ? DFG_RPC_STATUS : DFG_RPC_MEMBER_LIST,
                        NULL);
    call->own_connection = true;
    dfg_call_start(session, call);
}

static bool end_probe(struct dfg_session *session, struct dfg_call *call, struct dfg_route *route)
{
    const Dfg__Header *header = dfg_reply_header(call);
    bool same = header && dfg_routes_witness(session, route->url, header, header->member_id);

    route->learner |= call->fault == DFG_FAULT_LEARNER;
    route->remedy = call->remedy;
    dfg_format(route->problem, sizeof(route->problem), "%s", call->cause);
    dfg_call_drop(session, call);
    return same;
}

/* A balancer that takes turns, or even draws lots, is unlikely to stay with one member so long. */
static bool prove(struct dfg_session *session, struct dfg_route *route)
{
    struct dfg_call calls[2 * DFG_MAX_MEMBERS];
    size_t count = 2 * session->cluster->count;

    for (size_t i = 0; i < count; i++)
        start_probe(session, &calls[i], route);
    dfg_await(session, calls, count, dfg_probe_cancel_level(session));
    route->proven = true;
    for (size_t i = 0; i < count; i++)
        route->proven &= end_probe(session, &calls[i], route);
    return route->proven;
}

static struct dfg_member *wanted(const struct dfg_session *session, uint64_t id)
{
    struct dfg_member *member = dfg_cluster_find(session->cluster, id);

    return member && member->seen.health == DEFRAG_UNREACHABLE && !member->remote ? member : NULL;
}

static bool is_worth_trying(const struct dfg_session *session, const struct dfg_route *route)
{
    if (route->shifting || route->foreign || (!route->given && !route->advertisers) ||
        (session->settings->local && !route->given))
        return false;
    DFG_EACH_MEMBER (member, session->cluster)
        if (strcmp(member->url, route->url) == 0)
            return false;
    return !route->answerer || wanted(session, route->answerer);
}

static bool adopt(struct dfg_session *session, struct dfg_route *route)
{
    struct dfg_member *member = wanted(session, route->answerer);

    if (!member || (owner(session, route) != member->id && !prove(session, route)))
        return false;
    memcpy(member->url, route->url, sizeof(member->url));
    member->seen.health = DEFRAG_LAGGING; /* No longer wanted. The next look says what it is. */
    return true;
}

bool dfg_routes_search(struct dfg_session *session)
{
    struct dfg_routes *routes = &session->routes;
    struct dfg_call *calls = calloc(routes->count, sizeof(*calls));
    bool found = false;

    if (!calls)
        return false;
    for (size_t i = 0; i < routes->count; i++)
        if (is_worth_trying(session, &routes->list[i]))
            start_probe(session, &calls[i], &routes->list[i]);
    dfg_await(session, calls, routes->count, dfg_probe_cancel_level(session));
    for (size_t i = 0; i < routes->count; i++) {
        struct dfg_route *route = &routes->list[i];

        if (calls[i].fault == DFG_FAULT_LEARNER && !route->learner) {
            route->learner = true;
            start_probe(session, &calls[i], route);
            dfg_await(session, &calls[i], 1, dfg_probe_cancel_level(session));
        }
        if (calls[i].url && end_probe(session, &calls[i], route))
            found |= adopt(session, route);
    }
    free(calls);
    return found;
}

bool dfg_routes_confirm(struct dfg_session *session, const struct dfg_member *member)
{
    struct dfg_route *route = find_route(&session->routes, member->url);

    if (route && !(route->sole && route->advertiser == member->id))
        prove(session, route);
    return route && owner(session, route) == member->id;
}

void dfg_routes_explain(const struct dfg_session *session, struct dfg_member *member)
{
    struct dfg_member_status *seen = &member->seen;

    dfg_format(seen->problem, sizeof(seen->problem), "no URL leads to it alone");
    EACH_ROUTE (route, &session->routes) {
        if (route->advertisers == 0 || (route->advertisers == 1 && route->advertiser != member->id))
            continue;

        const struct dfg_member *other = dfg_cluster_find(session->cluster, route->answerer);
        dfg_append(seen->problem, sizeof(seen->problem), "; %s ", route->url);
        if (route->foreign)
            dfg_append(seen->problem, sizeof(seen->problem), "belongs to another cluster");
        else if (route->shifting)
            dfg_append(seen->problem, sizeof(seen->problem), "is a load balancer");
        else if (other && other != member)
            dfg_append(seen->problem, sizeof(seen->problem), "leads to %s", other->name);
        else
            dfg_append(seen->problem, sizeof(seen->problem), "fails: %s", route->problem);
        if (route->remedy)
            seen->remedy = route->remedy;
    }
}
