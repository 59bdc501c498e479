/* The step that disarms NOSPACE, and checks that it stays off. */
#include "sweep/steps.h"

#define ALARM_DELAY_MS 60

static bool disarm_entries(struct dfg_state *state, size_t *left)
{
    struct dfg_session *session = &state->session;
    const struct dfg_member *member = dfg_healthy_voter(session, 0);

    for (size_t i = 0; i < state->cluster->alarm_count; i++) {
        const struct dfg_alarm *alarm = &state->cluster->alarms[i];
        Dfg__AlarmRequest request = DFG__ALARM_REQUEST__INIT;
        struct dfg_call call = dfg_call_to(session, member->url, DFG_RPC_ALARM, &request);

        request.action = DFG__ALARM_ACTION__DEACTIVATE;
        request.alarm = DFG__ALARM_TYPE__NOSPACE;
        request.memberid = alarm->member;
        if (!dfg_may_disarm(state->cluster, alarm)) {
            ++*left;
        } else if (dfg_perform(session, &call)) {
            dfg_fail(state->why, DEFRAG_ENOSPACE, "cannot disarm NOSPACE for %s: %s", alarm->name,
                     call.cause);
            state->report->reason = DFG_STILL_NOSPACE;
            return false;
        } else {
            dfg_emit(&state->caller, DEFRAG_EVENT_STEP, NULL, "disarmed NOSPACE for %s",
                     alarm->name);
        }
    }
    return true;
}

enum dfg_verdict dfg_disarm(struct dfg_state *state)
{
    size_t left = 0;

    dfg_begin(&state->session, NULL, 0, "disarming NOSPACE");
    if (!disarm_entries(state, &left))
        return DFG_RETRY;
    state->progress.disarmed = true;

    /* A member that is still full raises its alarm only a moment after it has seen the write. */
    enum dfg_fault fault =
        left ? DFG_FAULT_NOSPACE : dfg_write_nothing(&state->session, ALARM_DELAY_MS, state->why);
    if (fault && fault != DFG_FAULT_NOSPACE)
        dfg_report_warn(state->report, &state->caller,
                        "no write confirmed that NOSPACE stays off: %s", state->why->message);
    /* Status is not linearizable. This probe's reads make the next probe's Status current. */
    if (!dfg_observe(state))
        return DFG_END;
    state->report->disarmed = !left;
    return DFG_NEXT;
}
