/* Keeps the session alive while a hook waits, and tells the hook when to give up. */
#include "sweep/hook_wait.h"

bool dfg_hook_is_cancelled(const struct dfg_running_hook *hook)
{
    enum dfg_cancel_level level = dfg_session_cancel_level(hook->session);

    return hook->call.outcome == DEFRAG_HOOK_PENDING ? level != DFG_NOT_CANCELLED
                                                     : level == DFG_CANCEL_IMMEDIATE;
}

bool dfg_hook_has_timed_out(const struct dfg_running_hook *hook)
{
    return dfg_uptime(hook->session) >= hook->deadline;
}

static void tell_of_stop(struct dfg_running_hook *hook)
{
    if (hook->told_of_stop || dfg_hook_is_cancelled(hook) ||
        dfg_session_cancel_level(hook->session) == DFG_NOT_CANCELLED)
        return;
    hook->told_of_stop = true;
    dfg_emit(hook->session->caller, DEFRAG_EVENT_STEP, hook->call.member->name,
             "stopping once the hook has finished; a second signal leaves at once");
}

bool defrag_hook_wait(const struct defrag_hook_call *call, int64_t milliseconds)
{
    struct dfg_running_hook *hook = (struct dfg_running_hook *)call;
    int64_t now = dfg_uptime(hook->session);
    int64_t wanted = milliseconds > 0 ? milliseconds : 0;
    int64_t until = wanted < hook->deadline - now ? now + wanted : hook->deadline;

    do {
        dfg_wait_once(hook->session, until);
        tell_of_stop(hook);
    } while (dfg_uptime(hook->session) < until && !dfg_hook_is_cancelled(hook));
    return !dfg_hook_is_cancelled(hook) && !dfg_hook_has_timed_out(hook);
}
