/* Finds and checks members' URLs by calling them. */
#ifndef DFG_PROBE_ROUTES_H
#define DFG_PROBE_ROUTES_H

#include "etcd/session.h"

/* Tries every other URL for the members that are unreachable. Returns whether one was found. */
bool dfg_routes_search(struct dfg_session *session);

/* Returns whether the member's URL leads to it alone. Calls it again if that may have changed. */
bool dfg_routes_confirm(struct dfg_session *session, const struct dfg_member *member);

#endif
