/* Electing one of the reconcilers that serve the same objects. */
#ifndef DFG_RECONCILE_ELECTION_H
#define DFG_RECONCILE_ELECTION_H

#include "reconcile/watch.h"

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

enum dfg_standing {
    DFG_UNDECIDED,
    DFG_STANDBY, /* Another has been seen to renew the Lease. */
    DFG_ELECTED,
    DFG_CARETAKER, /* Elected last, and nobody can be again until the API server's etcd has room. */
};

static inline bool dfg_holds_lease(enum dfg_standing standing)
{
    return standing == DFG_ELECTED || standing == DFG_CARETAKER;
}

struct dfg_lease {
    char name[64], holder[256];
    char runner[400]; /* "namespace/name/holder" */

    struct dfg_scope scope;
    struct defrag_cancel stop;
    struct dfg_api api;
    pthread_t thread;
    bool standing_for_election;

    char seen_version[64], seen_holder[256];
    int64_t seen_at;
    bool warned;

    pthread_mutex_t mutex; /* Guards the rest. */
    enum dfg_standing standing;
    int64_t valid_until;
    struct defrag_error failure; /* Why there is no point in waiting to be elected. */
};

void dfg_lease_init(struct dfg_lease *lease, const struct dfg_scope *scope);
/* Starts the thread that takes and renews the Lease, unless it runs already. It wakes the
 * pool when the standing changes. */
void dfg_lease_stand(struct dfg_lease *lease);
/* Hands the Lease back. Accepts a zeroed one. */
void dfg_lease_release(struct dfg_lease *lease);

/* Safe from any thread. */
enum dfg_standing dfg_lease_standing(struct dfg_lease *lease);
/* Returns DEFRAG_OK, and leaves err alone, unless the election has failed for good. */
enum defrag_code dfg_lease_failure(struct dfg_lease *lease, struct defrag_error *err);

/* Whether the reconciler that a run names as its runner is another one, and still at work. */
enum dfg_liveness dfg_lease_rival(const struct dfg_lease *lease, struct dfg_api *api,
                                  const char *runner);

#endif
