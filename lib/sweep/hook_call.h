/* One call of a hook, whether it is a command or a function of the program. */
#ifndef DFG_HOOK_CALL_H
#define DFG_HOOK_CALL_H

#include "etcd/session.h"

/* Calls the hook before the member if outcome is DEFRAG_HOOK_PENDING, and otherwise the one after
 * it. That hook must exist. On failure, why->message says which hook failed, and how. */
bool dfg_hook_call(struct dfg_session *session, const struct dfg_member *member,
                   enum defrag_hook_outcome outcome, struct defrag_error *why);

#endif
