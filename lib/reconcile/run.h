/* What a worker does for a run. */
#ifndef DFG_RECONCILE_RUN_H
#define DFG_RECONCILE_RUN_H

#include "core/reason.h"
#include "defrag.h"
#include "reconcile/workers.h"

#include <stdbool.h>

struct dfg_attempt_facts {
    enum defrag_code code; /* The sweep's result. */
    enum dfg_reason reason;
    bool member_failed;
    bool halted;  /* The controller stopped the sweep, whatever its result says. */
    bool overdue; /* The deadline, counted from the first attempt, has passed. */
};

enum dfg_attempt_outcome {
    DFG_ATTEMPT_COMPLETE,
    DFG_ATTEMPT_FAIL,
    DFG_ATTEMPT_RETRY,
    DFG_ATTEMPT_GIVE_UP,   /* It would be retried, but for its deadline. */
    DFG_ATTEMPT_HAND_BACK, /* Nothing is written, and the next attempt or reconciler goes on. */
};

enum dfg_attempt_outcome dfg_attempt_decide(struct dfg_attempt_facts facts);

/* Makes one attempt at the run, or tries again to write its final status. context is the worker. */
void dfg_reconcile_run(void *context);

#endif
