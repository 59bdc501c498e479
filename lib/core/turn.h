/* Under --local, one runner on each node: whose turn it is. */
#ifndef DFG_CORE_TURN_H
#define DFG_CORE_TURN_H

#include "core/gate.h"

/* Whether we see enough of each voter to work out the same order as its own runner does. */
bool dfg_sees_every_voter(const struct dfg_cluster *cluster);

/* After each assessment, whose probe began at probed_ms into the run: updates progress->turn.
 * Returns a member for whose runner we have just stopped waiting, or NULL. */
const struct dfg_member *dfg_follow_turns(struct dfg_cluster *cluster,
                                          struct dfg_progress *progress,
                                          const struct dfg_sweep_settings *settings,
                                          int64_t probed_ms);

dfg_stage dfg_check_local_can_lock;
/* These wait: for a full member that comes first, for the turn of the next member, and until every
 * other runner must know what we know. */
dfg_stage dfg_await_full_peer, dfg_await_own_turn, dfg_await_agreement;

#endif
