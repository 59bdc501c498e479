/* Which reconciler is elected, and whether another is still at work. */
#ifndef DFG_LEASE_H
#define DFG_LEASE_H

#include <stdbool.h>
#include <stdint.h>

#define DFG_LEASE_SECONDS 15 /* As in Kubernetes' own controllers. */

struct dfg_lease_facts {
    bool held_by_other;
    bool renewed;              /* It has changed since we last read it. */
    int64_t unchanged_seconds; /* By our own clock, because clocks differ. */
    int64_t duration_seconds;  /* What the Lease says, which may be 0 or DFG_UNKNOWN. */
};

enum dfg_lease_step {
    DFG_LEASE_CLAIM,
    DFG_LEASE_WAIT,     /* Its holder may be alive or not. */
    DFG_LEASE_STAND_BY, /* Its holder is alive. */
};

enum dfg_lease_step dfg_lease_decide(struct dfg_lease_facts facts);

enum dfg_liveness { DFG_GONE, DFG_ALIVE, DFG_CANNOT_TELL };

/* Judges a holder from a single reading of its Lease. The times are Unix seconds. */
enum dfg_liveness dfg_holder_liveness(int64_t renewed_at, int64_t now);

#endif
