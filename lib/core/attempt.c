/* Whether a run is complete, has failed or is tried again. */
#include "core/attempt.h"

static bool is_temporary(struct dfg_attempt_facts facts)
{
    return facts.code == DEFRAG_EDEFERRED ||
           (!facts.member_failed &&
            (facts.reason == DFG_UNREACHABLE_CLUSTER || facts.reason == DFG_ACCESS_DENIED));
}

enum dfg_attempt_outcome dfg_attempt_decide(struct dfg_attempt_facts facts)
{
    if (facts.halted || facts.code == DEFRAG_ECANCELLED)
        return DFG_ATTEMPT_HAND_BACK;
    if (is_temporary(facts))
        return facts.overdue ? DFG_ATTEMPT_GIVE_UP : DFG_ATTEMPT_RETRY;
    return facts.code == DEFRAG_OK ? DFG_ATTEMPT_COMPLETE : DFG_ATTEMPT_FAIL;
}
