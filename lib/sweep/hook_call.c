/* Calls a hook with a view of the member, and words its failure. */
#include "sweep/hook_call.h"

#include "report/member_view.h"
#include "sweep/hook_command.h"
#include "sweep/hook_wait.h"

static bool call_function(struct dfg_running_hook *hook, const char *text,
                          struct defrag_error *cause)
{
    const struct dfg_session *session = hook->session;
    const struct dfg_hook_settings *hooks = &session->settings->hooks;
    struct dfg_hook_command command = { text, session->connection->password, session->caller };

    if (text)
        return dfg_hook_command_run(&command, &hook->call, cause);
    return (hook->call.outcome == DEFRAG_HOOK_PENDING ? hooks->before : hooks->after)(
        hooks->context, &hook->call, cause);
}

static void describe_failure(struct defrag_error *why, const struct dfg_running_hook *hook,
                             const char *label, const struct defrag_error *cause)
{
    const char *name = hook->call.member->name;

    if (dfg_hook_is_cancelled(hook))
        dfg_fail(why, DEFRAG_ECANCELLED, "%s was stopped for %s", label, name);
    else if (dfg_hook_has_timed_out(hook))
        dfg_fail(why, DEFRAG_EFAILED, "%s did not finish for %s within --hook-timeout (%s)", label,
                 name, DFG_TIME(hook->session->settings->hooks.timeout));
    else
        dfg_fail(why, DEFRAG_EFAILED, "%s failed for %s", label, name);
    if (*cause->message)
        dfg_append(why->message, sizeof(why->message), ": %.500s", cause->message);
}

bool dfg_hook_call(struct dfg_session *session, const struct dfg_member *member,
                   enum defrag_hook_outcome outcome, struct defrag_error *why)
{
    const struct dfg_hook_settings *hooks = &session->settings->hooks;
    bool before = outcome == DEFRAG_HOOK_PENDING;
    const char *command = before ? hooks->before_command : hooks->after_command;
    const char *flag = before ? "--before-member" : "--after-member";
    const char *label = command ? flag : before ? "the before hook" : "the after hook";
    struct defrag_member view = dfg_member_view(member);
    struct defrag_error cause = { 0 };

    dfg_begin(session, member, 0, "running %s", label);
    dfg_emit(session->caller, DEFRAG_EVENT_STEP, member->name, "running %s", label);

    struct dfg_running_hook hook = { .call = { session->cluster->id, &view, outcome },
                                     .session = session,
                                     .deadline = dfg_uptime(session) + hooks->timeout };
    if (call_function(&hook, command, &cause))
        return true;
    describe_failure(why, &hook, label, &cause);
    return false;
}
