/* The step that checks for the root role before anything is touched. */
#include "sweep/steps.h"

#include "etcd/members.h"

/* Any call that needs root would do. This one changes nothing. */
enum dfg_verdict dfg_authorise(struct dfg_state *state)
{
    const struct dfg_connection *connection = state->session.connection;
    const struct dfg_member *member = dfg_healthy_voter(&state->session, 0);

    /* Without a user or a certificate, the probe succeeds only if authentication is off. */
    state->progress.authorised = !connection->user && !connection->tls.cert;
    if (state->progress.authorised)
        return DFG_NEXT;
    if (!member) {
        dfg_fail(state->why, DEFRAG_EDEFERRED, "no member is healthy");
        return DFG_RETRY;
    }

    struct dfg_call call = dfg_call_to(&state->session, member->url, DFG_RPC_ROLE_LIST, NULL);
    enum dfg_fault fault = dfg_perform(&state->session, &call);
    if (fault == DFG_FAULT_FORBIDDEN || fault == DFG_FAULT_BAD_LOGIN) {
        dfg_fail_access(state->why, &state->session, &call);
        return dfg_end(state, DFG_ACCESS_DENIED);
    }
    state->progress.authorised = !fault;
    if (fault)
        dfg_fail(state->why, DEFRAG_EDEFERRED, "cannot check our rights through %s: %s",
                 member->name, call.cause);
    return fault ? DFG_RETRY : DFG_NEXT;
}
