/* Electing one of the reconcilers that serve the same objects. */
#ifndef DFG_ELECTION_H
#define DFG_ELECTION_H

#include "core/lease.h"
#include "kube/controller/watch.h"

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
