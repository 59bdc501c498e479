/* What is worth telling about a cluster that is still writable. */
#ifndef DFG_FINDINGS_H
#define DFG_FINDINGS_H

#include "core/cluster.h"

#define DFG_NEAR_QUOTA_PERCENT 80

/* The member that is closest to its quota, if its file is above 80% of that. */
struct dfg_quota_finding {
    enum { DFG_QUOTA_FINE, DFG_QUOTA_RECLAIMABLE, DFG_QUOTA_IN_USE } kind;
    const struct dfg_member *member;
    int percent;
    int64_t reclaimable;
};

struct dfg_quota_finding dfg_find_quota_pressure(const struct dfg_cluster *cluster);

/* The member with the most to give back among those that the rule passes over, if that is enough
 * to stand out in a table. NULL if there is none. */
const struct dfg_member *dfg_find_passed_over(const struct dfg_cluster *cluster);

/* The same among the learners, which etcd does not defragment. */
const struct dfg_member *dfg_find_fragmented_learner(const struct dfg_cluster *cluster);

/* A member for which etcd's own alert rule, etcdDatabaseHighFragmentationRatio, fires. Or NULL. */
const struct dfg_member *dfg_find_fragmentation_alert(const struct dfg_cluster *cluster);

bool dfg_is_failing_learner(const struct dfg_member *member);

/* What the lock and inflight keys say about other runners. */
enum dfg_runner_finding {
    DFG_NO_RUNNER,
    DFG_HOLD_IN_PLACE,
    DFG_RUNNER_HOLDS_LOCK,
    DFG_INFLIGHT_LEFT_OVER, /* The member that it names is healthy again, or gone. */
    DFG_INFLIGHT_UNSETTLED, /* We cannot see that it is. */
};

enum dfg_runner_finding dfg_find_other_runner(const struct dfg_cluster *cluster);

enum dfg_kubernetes {
    DFG_NOT_KUBERNETES,
    DFG_KUBERNETES,            /* It has Kubernetes' keys. */
    DFG_KUBERNETES_COMPACTING, /* And the key by which the API servers time their compactions. */
};

enum dfg_history_finding {
    DFG_HISTORY_FINE,
    DFG_NOBODY_COMPACTS,
    DFG_API_SERVER_HAS_NOT_COMPACTED, /* Which is normal in a cluster's first ten minutes. */
    DFG_API_SERVER_KEEPS_TOO_MUCH,
};

/* The history is fine unless this revision can still be read. 0 if it is fine in any case. */
int64_t dfg_worrying_revision(int64_t current);
enum dfg_history_finding dfg_judge_history(int64_t kept_revisions, int64_t keys,
                                           bool ever_compacted, enum dfg_kubernetes kubernetes);

#endif
