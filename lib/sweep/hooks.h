/* The hooks before and after a member. */
#ifndef DFG_SWEEP_HOOKS_H
#define DFG_SWEEP_HOOKS_H

#include "etcd/session.h"
#include "options/settings.h"
#include "util/caller.h"

/* Fails with DEFRAG_EINVAL if a hook needs a shell and there is none, as in our image. */
enum defrag_code dfg_hook_commands_check(const struct dfg_hook_settings *hooks,
                                         struct defrag_error *err);

/* Calls the hook before the member if outcome is DEFRAG_HOOK_PENDING, and otherwise the one after
 * it. That hook must exist. On failure, why->message says which hook failed, and how. */
bool dfg_hook_call(struct dfg_session *session, const struct dfg_member *member,
                   enum defrag_hook_outcome outcome, struct defrag_error *why);

#endif
