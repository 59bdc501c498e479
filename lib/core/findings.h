/* Findings about a cluster. lib/report puts them into words. */
#ifndef DFG_CORE_FINDINGS_H
#define DFG_CORE_FINDINGS_H

#include "contents/contents.h"
#include "core/cluster.h"
#include "options/settings.h"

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

/* What must go, at the least. */
enum dfg_filling {
    DFG_FILLING_UNKNOWN,
    DFG_FREE_PAGES, /* By a defragmentation, which also packs the other pages. */
    DFG_HISTORY,
    DFG_EVENTS, /* Kubernetes' Events, and the history. */
    DFG_LIVE_DATA,
};

/* Such as "FreePages". Empty if it is unknown. */
const char *dfg_filling_name(enum dfg_filling filling);

struct dfg_remedy {
    enum dfg_filling filling;
    int64_t limit;         /* The size that the file must get under. */
    int64_t size;          /* The file that it leaves. For live data, that of a compaction. */
    const char *events_of; /* For DFG_EVENTS: a namespace, borrowed from the contents, or "*". */
};

/* What brings the file down to the limit. */
struct dfg_remedy dfg_remedy_within(const struct dfg_contents *contents, int64_t limit);
/* The same for dfg_tightest_voter(). contents is NULL if no pass has been made. */
struct dfg_remedy dfg_remedy_for(const struct dfg_cluster *cluster,
                                 const struct dfg_contents *contents,
                                 const struct dfg_sweep_settings *settings);

/* A member cannot reuse pages while it streams its database, so writes use up its quota. Given one
 * of its sizes at its lowest, at the previous look and now: whether the pass must be given up. */
bool dfg_pass_must_yield(int64_t quota, int64_t lowest, int64_t previous, int64_t now);

/* As dfg_fullest_voter(), among those whose file is above their limit. */
const struct dfg_member *dfg_tightest_voter(const struct dfg_cluster *cluster,
                                            const struct dfg_sweep_settings *settings);

/* The voter that best explains a full cluster, among those whose size in use is above their
 * limit: by the lowest quota, then an alarm of its own, then its size. NULL if there is none. */
const struct dfg_member *dfg_fullest_voter(const struct dfg_cluster *cluster,
                                           const struct dfg_sweep_settings *settings);

bool dfg_has_nospace_alarm(const struct dfg_cluster *cluster, const struct dfg_member *member);

#endif
