/* A barrier is a call that ends once the member has no compaction running. */
#ifndef DFG_SWEEP_COMPACT_H
#define DFG_SWEEP_COMPACT_H

#include "sweep/state.h"

void dfg_barrier_start(struct dfg_state *state, struct dfg_call *call,
                       const struct dfg_member *member, int64_t timeout_ms);
/* DFG_FAULT_TIMEOUT means that a compaction may still be running. *why has the words for a fault.
 */
enum dfg_fault dfg_barrier_fault(const struct dfg_call *call, const struct dfg_member *member,
                                 struct defrag_error *why);

#endif
