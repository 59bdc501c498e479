/* The member list, and each member's status. */
#ifndef DFG_PROBE_MEMBERS_H
#define DFG_PROBE_MEMBERS_H

#include "etcd/session.h"

/* Asks the given endpoints for the members. On failure, *reason says which kind.
 * DEFRAG_EDEFERRED means that waiting may help. */
enum defrag_code dfg_members_discover(enum dfg_reason *reason, struct dfg_session *session,
                                      struct defrag_error *err);

/* Applies a newer list. Returns whether the members changed, and need another probe. */
bool dfg_members_update(struct dfg_session *session, const Dfg__MemberList *list);

/* The error for a call that ended with DFG_FAULT_BAD_LOGIN or DFG_FAULT_FORBIDDEN. */
enum defrag_code dfg_fail_access(struct defrag_error *err, const struct dfg_session *session,
                                 const struct dfg_call *call);

/* An answer this much later than the others may describe another moment. */
#define SLOW_REPLY_MS DFG_SECOND

/* The calls that a probe makes to each member. */
enum dfg_probe_call { LIST, STATUS, READ, PROBE_CALLS };

/* A call that was not made has no URL. Drops the replies if another member sent them. It may make
 * one more short call, to tell a frozen member from an unreachable one. */
void dfg_member_status_read(struct dfg_session *session, struct dfg_member *member,
                            struct dfg_call calls[PROBE_CALLS]);

#endif
