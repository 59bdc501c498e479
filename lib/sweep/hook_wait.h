/* What the library keeps behind a struct defrag_hook_call. */
#ifndef DFG_HOOK_WAIT_H
#define DFG_HOOK_WAIT_H

#include "etcd/session.h"

struct dfg_running_hook {
    struct defrag_hook_call call; /* First, so that defrag_hook_wait() finds the rest. */
    struct dfg_session *session;
    int64_t deadline;
    bool told_of_stop;
};

/* A first request to cancel stops the hook before a member, but only a second the one after it. */
bool dfg_hook_is_cancelled(const struct dfg_running_hook *hook);
bool dfg_hook_has_timed_out(const struct dfg_running_hook *hook);

#endif
