/* The status that a policy should have. */
#ifndef DFG_RECONCILE_POLICY_STATUS_H
#define DFG_RECONCILE_POLICY_STATUS_H

#include "reconcile/cluster.h"

/* Times are Unix seconds, or DFG_UNKNOWN. */
struct dfg_policy_status {
    struct dfg_policy_past past; /* Its not_before is of the stored status. */
    int64_t next, last_success;
    bool active_changed;
    const char *new_run; /* Counts as active too, unless it is NULL. */

    bool probe_coming; /* Until then, what the stored condition says of the cluster stands. */
};

/* The stored status, with what the policy's runs have done since. */
struct dfg_policy_status dfg_policy_tally(const struct dfg_object *policy, int64_t now);
/* By what we have found, or until then by the stored condition. */
bool dfg_policy_in_trouble(const struct dfg_object *policy);
bool dfg_policy_status_is_stored(const struct dfg_object *policy,
                                 const struct dfg_policy_status *status);
/* A merge patch for the status. */
cJSON *dfg_policy_status_tree(const struct dfg_object *policy,
                              const struct dfg_policy_status *status);

#endif
