/* Which URL leads to which member. A member is its ID, and any URL may be a load balancer. */
#ifndef DFG_ROUTES_H
#define DFG_ROUTES_H

#include "core/cluster.h"
#include "etcd/world.h"

#define DFG_MAX_ROUTES (DFG_MAX_ENDPOINTS + 4 * DFG_MAX_MEMBERS)

struct dfg_session;

struct dfg_route {
    char url[DFG_URL_SIZE];
    bool given, loopback;
    unsigned advertisers;
    uint64_t advertiser; /* The last of them. */
    bool sole;           /* The one URL that its advertiser shares with nobody. */

    uint64_t answerer;
    bool shifting; /* It has answered with two IDs. */
    bool foreign;  /* It has answered for another cluster. */
    bool learner;  /* It refuses MemberList. */
    bool proven;   /* One ID answered on many fresh connections. */
    char problem[320];
    const char *remedy;
};

struct dfg_routes {
    size_t count;
    struct dfg_route list[DFG_MAX_ROUTES];
};

/* Returns NULL when there is no room. */
struct dfg_route *dfg_routes_add(struct dfg_routes *routes, const struct dfg_endpoint *endpoint);

/* Takes in the URLs of a member list, and gives each member without a URL its likeliest. */
void dfg_routes_learn(struct dfg_session *session, const Dfg__MemberList *list);

/* Notes who answered at a URL. Returns whether the reply can be taken as from this member. */
bool dfg_routes_witness(struct dfg_session *session, const char *url, const Dfg__Header *header,
                        uint64_t member);

/* Whether the member has ever answered at its URL. */
bool dfg_routes_has_answered(struct dfg_session *session, const struct dfg_member *member);

/* Tries every other URL for the members that are unreachable. Returns whether one was found. */
bool dfg_routes_search(struct dfg_session *session);

/* Checks again, where it could have changed, that the member's URL leads to it alone. */
bool dfg_routes_confirm(struct dfg_session *session, const struct dfg_member *member);

/* Says why a member without a URL has none. */
void dfg_routes_explain(const struct dfg_session *session, struct dfg_member *member);

#endif
