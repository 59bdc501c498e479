/* Finding the cluster, and keeping its list of members. */
#ifndef DFG_MEMBERS_H
#define DFG_MEMBERS_H

#include "etcd/session.h"

/* Asks the given endpoints for the members. On failure, *reason says which kind.
 * DEFRAG_EDEFERRED means that waiting may help. */
enum defrag_code dfg_members_discover(enum dfg_reason *reason, struct dfg_session *session,
                                      struct defrag_error *err);

/* Takes in a newer list. Returns whether there is now somebody or somewhere new to ask. */
bool dfg_members_update(struct dfg_session *session, const Dfg__MemberList *list);

/* Where we log in, a frozen member answers nothing that needs a new token, but it still answers
 * those who have none. False where we do not log in. */
bool dfg_answers_strangers(struct dfg_session *session, const char *url);

/* The error for a call that ended with DFG_FAULT_BAD_LOGIN or DFG_FAULT_FORBIDDEN. */
enum defrag_code dfg_fail_access(struct defrag_error *err, const struct dfg_session *session,
                                 const struct dfg_call *call);

#endif
