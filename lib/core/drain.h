/* What the hooks mean for a sweep's decisions. A member counts as drained from the start of the
 * hook before it until the hook after it has succeeded, whatever the hooks really do. */
#ifndef DFG_DRAIN_H
#define DFG_DRAIN_H

#include "core/cluster.h"
#include "options/settings.h"

/* A run gives up on a member once the gate has closed after this many drains. */
#define DFG_MAX_DRAINS 3

bool dfg_has_before_hook(const struct dfg_hook_settings *hooks);
bool dfg_has_after_hook(const struct dfg_hook_settings *hooks);
/* By the after hook, or by ending --drain. */
bool dfg_puts_members_back(const struct dfg_hook_settings *hooks);

/* The member that the drained key names, if it is still in the cluster. Otherwise NULL. */
const struct dfg_member *dfg_marked_as_drained(const struct dfg_cluster *cluster);
/* Whether --local or --member keeps this run off the member. Its hooks may belong to its node. */
bool dfg_is_out_of_scope(const struct dfg_member *member);

enum defrag_hook_outcome dfg_hook_outcome(const struct dfg_member *member);

#endif
