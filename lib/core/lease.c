/* When a Lease has lapsed. */
#include "core/lease.h"

#include "core/schedule.h"

enum dfg_lease_step dfg_lease_decide(struct dfg_lease_facts facts)
{
    int64_t duration = facts.duration_seconds > 0 ? facts.duration_seconds : DFG_LEASE_SECONDS;

    if (!facts.held_by_other)
        return DFG_LEASE_CLAIM;
    if (facts.renewed)
        return DFG_LEASE_STAND_BY;
    return facts.unchanged_seconds < duration ? DFG_LEASE_WAIT : DFG_LEASE_CLAIM;
}

enum dfg_liveness dfg_holder_liveness(int64_t renewed_at, int64_t now)
{
    if (dfg_is_future(renewed_at, now))
        return DFG_CANNOT_TELL;
    /* The time is from the holder's clock, so allow for clocks that differ. */
    return now - renewed_at < INT64_C(4) * DFG_LEASE_SECONDS ? DFG_ALIVE : DFG_GONE;
}
