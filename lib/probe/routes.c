/* Calls URLs on fresh connections, to find out which member each leads to. */
#include "probe/routes.h"

#include <stdlib.h>
#include <string.h>

/* MemberList answers even from a frozen member, but a learner has only Status. */
static void start_call(struct dfg_session *session, struct dfg_call *call,
                       const struct dfg_route *route)
{
    *call = dfg_call_to(session, route->url, route->learner ? DFG_RPC_STATUS : DFG_RPC_MEMBER_LIST,
                        NULL);
    call->own_connection = true;
    dfg_call_start(session, call);
}

static bool record_answer(struct dfg_session *session, struct dfg_call *call,
                          struct dfg_route *route)
{
    const Dfg__Header *header = dfg_reply_header(call);
    bool same =
        header && dfg_routes_record_reply(&session->routes, route->url, header, header->member_id);

    route->learner |= call->fault == DFG_FAULT_LEARNER;
    route->remedy = call->remedy;
    dfg_format(route->problem, sizeof(route->problem), "%s", call->cause);
    dfg_call_drop(session, call);
    return same;
}

/* Whether one member answers on many fresh connections. A load balancer, whether round-robin or
 * random, is unlikely to pick the same member that often. */
static bool prove_route(struct dfg_session *session, struct dfg_route *route)
{
    struct dfg_call calls[2 * DFG_MAX_MEMBERS];
    size_t count = 2 * session->cluster->count;

    for (size_t i = 0; i < count; i++)
        start_call(session, &calls[i], route);
    dfg_await(session, calls, count, dfg_probe_cancel_level(session));
    route->proven = true;
    for (size_t i = 0; i < count; i++)
        route->proven &= record_answer(session, &calls[i], route);
    return route->proven;
}

static struct dfg_member *find_unreachable(const struct dfg_session *session, uint64_t id)
{
    struct dfg_member *member = dfg_cluster_find(session->cluster, id);

    return member && dfg_member_lacks_route(member) ? member : NULL;
}

static bool is_worth_trying(const struct dfg_session *session, const struct dfg_route *route)
{
    if (route->shifting || route->foreign || (!route->given && !route->advertisers))
        return false;
    DFG_EACH_MEMBER (member, session->cluster)
        if (strcmp(member->url, route->url) == 0)
            return false;
    return !route->answerer || find_unreachable(session, route->answerer);
}

static bool assign_route(struct dfg_session *session, struct dfg_route *route)
{
    struct dfg_member *member = find_unreachable(session, route->answerer);

    if (!member || (member->id == session->routes.local && !route->given) ||
        (dfg_route_owner(&session->routes, route) != member->id && !prove_route(session, route)))
        return false;
    memcpy(member->url, route->url, sizeof(member->url));
    member->seen.health = DEFRAG_LAGGING; /* Ends the search. The next probe corrects it. */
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
            start_call(session, &calls[i], &routes->list[i]);
    dfg_await(session, calls, routes->count, dfg_probe_cancel_level(session));
    for (size_t i = 0; i < routes->count; i++) {
        struct dfg_route *route = &routes->list[i];

        if (calls[i].fault == DFG_FAULT_LEARNER && !route->learner) {
            route->learner = true;
            start_call(session, &calls[i], route);
            dfg_await(session, &calls[i], 1, dfg_probe_cancel_level(session));
        }
        if (calls[i].url && record_answer(session, &calls[i], route))
            found |= assign_route(session, route);
    }
    free(calls);
    return found;
}

bool dfg_routes_confirm(struct dfg_session *session, const struct dfg_member *member)
{
    struct dfg_route *route = dfg_routes_find(&session->routes, member->url);

    if (route && !(route->sole && route->advertiser == member->id))
        prove_route(session, route);
    return route && dfg_route_owner(&session->routes, route) == member->id;
}
