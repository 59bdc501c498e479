/* Which URL leads to which member. A member is known by its ID, since any URL may be a load
 * balancer. */
#ifndef DFG_ETCD_ROUTES_H
#define DFG_ETCD_ROUTES_H

#include "core/cluster.h"
#include "etcd/connection.h"
#include "etcd/world.h"

#define DFG_MAX_ROUTES (DFG_MAX_ENDPOINTS + 4 * DFG_MAX_MEMBERS)

struct dfg_route {
    char url[DFG_URL_SIZE];
    bool given; /* It is one of the user's endpoints. */
    bool loopback;
    unsigned advertisers; /* How many members list it as a client URL. */
    uint64_t advertiser;  /* The last of them. */
    bool sole;            /* It is the only URL that its advertiser shares with no other member. */

    uint64_t answerer; /* The member that last answered here, or 0. */
    bool shifting;     /* Two members have answered here, so it is a load balancer. */
    bool foreign;      /* It has answered for another cluster. */
    bool learner;      /* It refuses MemberList. */
    bool proven;       /* One member answered on many fresh connections. */
    char problem[320]; /* Why the last call to it failed. */
    const char *remedy;
};

/* The URLs that a member advertises, and that we do not follow. */
struct dfg_refused_urls {
    uint64_t member;
    char words[320];
    const char *remedy; /* NULL if there are none. */
};

struct dfg_routes {
    uint64_t cluster_id;
    uint64_t local; /* Under --local, our member. Only the user's endpoints may lead to it. */
    size_t count;
    struct dfg_route list[DFG_MAX_ROUTES];
    struct dfg_refused_urls refused[DFG_MAX_MEMBERS];
};

/* The one member that has answered at this URL, or 0. */
uint64_t dfg_routes_answerer(const struct dfg_routes *routes, const char *url);
/* Returns NULL if the URL is not in the table. */
struct dfg_route *dfg_routes_find(struct dfg_routes *routes, const char *url);
/* Returns NULL when there is no room. */
struct dfg_route *dfg_routes_add(struct dfg_routes *routes, const struct dfg_endpoint *endpoint);

/* Adds the URLs of a member list, and gives each member without a URL its most likely one. */
void dfg_routes_learn(struct dfg_routes *routes, struct dfg_cluster *cluster,
                      const struct dfg_connection *connection, const Dfg__MemberList *list);

/* Notes who answered at a URL. Returns whether the reply can be trusted to be this member's. */
bool dfg_routes_record_reply(struct dfg_routes *routes, const char *url, const Dfg__Header *header,
                             uint64_t member);

/* The member that this URL may be used for, or 0. */
uint64_t dfg_route_owner(const struct dfg_routes *routes, const struct dfg_route *route);

/* Whether the last answer at the member's URL was its own. */
bool dfg_routes_has_answered(struct dfg_routes *routes, const struct dfg_member *member);

/* Writes into the member's status why it has no URL. */
void dfg_routes_explain(const struct dfg_routes *routes, struct dfg_cluster *cluster,
                        struct dfg_member *member);

#endif
