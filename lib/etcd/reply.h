/* The one place that checks replies. A session passes each through here before its caller sees it,
 * so that a call without a fault has a reply that keeps these promises:
 *
 * - Status, MemberList, Range and Txn have a header that names a member.
 * - Revisions and counts are neither negative nor near overflow.
 * - A member list has 1 to DFG_MAX_MEMBERS members, with distinct IDs and a voter among them.
 * - A range holds only keys that were asked for, and no more than the limit. */
#ifndef DFG_REPLY_H
#define DFG_REPLY_H

#include "etcd/world.h"

#define DFG_GIVE_A_VOTER "Give the client URL of a voting member in --endpoints."

/* Takes a call that is done. Turns a reply that breaks a promise into a fault, and frees it. */
void dfg_reply_validate(struct dfg_call *call);

/* Returns NULL without a reply, or if the reply has no header. */
const Dfg__Header *dfg_reply_header(const struct dfg_call *call);

/* Returns NULL if no member has that ID. */
const Dfg__Member *dfg_find_listed(const Dfg__MemberList *list, uint64_t id);

#endif
