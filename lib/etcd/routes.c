/* The table of URLs, and what has been learnt about each. It makes no calls. */
#include "etcd/routes.h"

#include "etcd/connection.h"
#include "util/text.h"

#include <string.h>

#define MAX_QUOTED 160

#define EACH_ROUTE(route, routes)                                                                  \
    for (__typeof__ (&(routes)->list[0])(route) = (routes)->list;                                  \
         (route) < (routes)->list + (routes)->count; (route)++)

struct dfg_route *dfg_routes_find(struct dfg_routes *routes, const char *url)
{
    EACH_ROUTE (route, routes)
        if (strcmp(route->url, url) == 0)
            return route;
    return NULL;
}

struct dfg_route *dfg_routes_add(struct dfg_routes *routes, const struct dfg_endpoint *endpoint)
{
    struct dfg_route *route = dfg_routes_find(routes, endpoint->url);

    if (route || routes->count == DFG_MAX_ROUTES)
        return route;
    route = &routes->list[routes->count++];
    *route = (struct dfg_route){ .loopback = dfg_endpoint_is_loopback(endpoint) };
    memcpy(route->url, endpoint->url, sizeof(route->url));
    return route;
}

struct objection {
    const char *words, *remedy;
};

/* A password that was given for TLS endpoints is never sent to an advertised cleartext URL. */
static bool would_expose_password(const struct dfg_connection *connection,
                                  const struct dfg_endpoint *endpoint)
{
    bool all_tls = true;

    for (size_t i = 0; i < connection->count; i++)
        all_tls &= connection->endpoints[i].tls;
    return connection->user && all_tls && !endpoint->tls;
}

/* Parses an advertised URL. The result has no words if we may follow it. */
static struct objection object_to(struct dfg_endpoint *endpoint, const char *url,
                                  const struct dfg_connection *connection)
{
    struct defrag_error err;

    if (dfg_endpoint_parse(endpoint, url, false, &err) != DEFRAG_OK)
        return (struct objection){
            strchr(url, '@') ? "holds a login" : "is malformed",
            "Correct its --advertise-client-urls, or list every member among the endpoints."
        };
    if (would_expose_password(connection, endpoint))
        return (struct objection){
            "would get the password in cleartext",
            "Have it advertise an https URL, or list every member among the endpoints."
        };
    if (connection->network_only && endpoint->socket[0])
        return (struct objection){ "is a Unix socket",
                                   "List every member in the Secret's endpoints." };
    if (!dfg_connection_is_in_domain(connection, endpoint))
        return (struct objection){ "is outside the domain of --discovery-srv", DFG_OUTSIDE_DOMAIN };
    if (connection->password_namespace &&
        !dfg_is_service_host(endpoint->host, connection->password_namespace))
        return (struct objection){
            "is no Service of the Secret's namespace",
            "password.from goes only to Services of the Secret's namespace. List each "
            "member in the Secret's endpoints, as POD.SERVICE.NAMESPACE.svc."
        };
    return (struct objection){ 0 };
}

/* Quotes the URL without its login and its query, either of which may hold a password. */
static void note_refusal(struct dfg_refused_urls *refused, const char *url,
                         struct objection objection)
{
    const char *at = strrchr(url, '@');
    const char *rest = at ? at + 1 : url;
    size_t scheme = strspn(url, "abcdefghijklmnopqrstuvwxyz");
    size_t shown = at && dfg_starts_with(url + scheme, "://") ? scheme + strlen("://") : 0;
    size_t length = strcspn(rest, "?#");

    dfg_append(refused->words, sizeof(refused->words), "; it advertises \"%.*s%s%.*s\", which %s",
               (int)shown, url, at ? "...@" : "", (int)(length < MAX_QUOTED ? length : MAX_QUOTED),
               rest, objection.words);
    refused->remedy = objection.remedy;
}

static void learn_member(struct dfg_routes *routes, struct dfg_refused_urls *refused,
                         const struct dfg_connection *connection, const Dfg__Member *member)
{
    refused->member = member->id;
    for (size_t i = 0; i < member->n_clienturls; i++) {
        struct dfg_endpoint endpoint;
        struct objection objection = object_to(&endpoint, member->clienturls[i], connection);

        if (objection.words) {
            note_refusal(refused, member->clienturls[i], objection);
            continue;
        }

        struct dfg_route *route = dfg_routes_add(routes, &endpoint);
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

uint64_t dfg_route_owner(const struct dfg_routes *routes, const struct dfg_route *route)
{
    uint64_t owner = route->proven ? route->answerer : 0;

    if (route->sole && (!route->answerer || route->answerer == route->advertiser))
        owner = route->advertiser;
    if (route->shifting || route->foreign || (owner == routes->local && !route->given))
        return 0;
    return owner;
}

void dfg_routes_learn(struct dfg_routes *routes, struct dfg_cluster *cluster,
                      const struct dfg_connection *connection, const Dfg__MemberList *list)
{
    EACH_ROUTE (route, routes) {
        route->advertisers = 0;
        route->advertiser = 0;
        route->sole = false;
    }
    memset(routes->refused, 0, sizeof(routes->refused));
    for (size_t i = 0; i < list->n_members && i < DFG_MAX_MEMBERS; i++)
        learn_member(routes, &routes->refused[i], connection, list->members[i]);
    DFG_EACH_MEMBER (member, cluster)
        mark_sole_route(routes, member->id);

    bool shared_loopback = false;
    bool any_own = false;
    EACH_ROUTE (route, routes) {
        struct dfg_member *member = dfg_cluster_find(cluster, dfg_route_owner(routes, route));

        if (member && !member->url[0])
            memcpy(member->url, route->url, sizeof(member->url));
        shared_loopback |= route->loopback && route->advertisers > 1;
        any_own |= route->advertisers == 1;
    }
    cluster->loopback_only = shared_loopback && !any_own;
}

bool dfg_routes_record_reply(struct dfg_routes *routes, const char *url, const Dfg__Header *header,
                             uint64_t member)
{
    struct dfg_route *route = dfg_routes_find(routes, url);

    if (!route || !header || !header->member_id)
        return false;
    route->foreign |= header->cluster_id != routes->cluster_id;
    route->shifting |= route->answerer && route->answerer != header->member_id;
    route->answerer = header->member_id;
    return !route->foreign && !route->shifting && route->answerer == member;
}

uint64_t dfg_routes_answerer(const struct dfg_routes *routes, const char *url)
{
    EACH_ROUTE (route, routes)
        if (strcmp(route->url, url) == 0)
            return route->shifting || route->foreign ? 0 : route->answerer;
    return 0;
}

bool dfg_routes_has_answered(struct dfg_routes *routes, const struct dfg_member *member)
{
    const struct dfg_route *route = dfg_routes_find(routes, member->url);

    return route && route->answerer == member->id;
}

void dfg_routes_explain(const struct dfg_routes *routes, struct dfg_cluster *cluster,
                        struct dfg_member *member)
{
    struct dfg_member_status *seen = &member->seen;

    dfg_format(seen->problem, sizeof(seen->problem), "no URL leads to it alone");
    for (const struct dfg_refused_urls *refused = routes->refused;
         refused < routes->refused + DFG_MAX_MEMBERS; refused++) {
        if (refused->member != member->id || !refused->remedy)
            continue;
        dfg_append(seen->problem, sizeof(seen->problem), "%s", refused->words);
        seen->remedy = refused->remedy;
    }
    EACH_ROUTE (route, routes) {
        if (route->advertisers == 0 || (route->advertisers == 1 && route->advertiser != member->id))
            continue;

        const struct dfg_member *other = dfg_cluster_find(cluster, route->answerer);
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
