/* Why a member or a run ended as it did. The names appear in JSON, resources and metrics. */
#ifndef DFG_REASON_H
#define DFG_REASON_H

#include <stdbool.h>

enum dfg_reason {
    DFG_NO_REASON,

    /* A member is due. */
    DFG_DUE_ALL,
    DFG_DUE_FREE_SPACE,
    DFG_DUE_QUOTA_USAGE,
    DFG_DUE_EXPRESSION,
    DFG_DUE_NOSPACE,

    /* A member is skipped. */
    DFG_BELOW_THRESHOLD,
    DFG_LEARNER,
    DFG_NOT_SELECTED,
    DFG_NOT_LOCAL,
    DFG_UNHEALTHY,
    DFG_WOULD_STAY_FULL,
    DFG_NEEDS_LOCK,
    DFG_ALREADY_DONE,
    DFG_KILLED_IN_PAUSE,
    DFG_RECENT_HANDOVER,

    /* A member went wrong. */
    DFG_RPC_ERROR,
    DFG_TIMED_OUT,
    DFG_HANDOVER_FAILED,
    DFG_MEMBER_GONE,
    DFG_AFTER_SIZE_UNAVAILABLE,

    /* A run as a whole. */
    DFG_COMPLETE,
    DFG_PLANNED,
    DFG_HEALTHY_CLUSTER,
    DFG_QUEUED, /* Behind another runner. */
    DFG_CLUSTER_NOT_HEALTHY,
    DFG_SNAPSHOT_RUNNING,
    DFG_COMPACTION_RUNNING,
    DFG_CORRUPT,
    DFG_TOO_FEW_MEMBERS,
    DFG_UNSAFE_VERSION,
    DFG_MEMBERSHIP_CHANGED,
    DFG_LOCK_LOST,
    DFG_QUOTA_UNKNOWN,
    DFG_RULE_FAILED,
    DFG_PAUSE_TOO_LONG,
    DFG_DEADLINE_EXCEEDED,
    DFG_MEMBER_FAILED,
    DFG_SNAPSHOT_FAILED,
    DFG_DISK_UNKNOWN,
    DFG_DISK_TOO_FULL,
    DFG_HELD,
    DFG_COMPACTION_FAILED,
    DFG_HOOK_FAILED,
    DFG_STILL_NOSPACE,
    DFG_UNREACHABLE_CLUSTER,
    DFG_ACCESS_DENIED,
    DFG_CLUSTER_NOT_FOUND,
    DFG_INVALID_INPUT,
    DFG_OUT_OF_MEMORY,
    DFG_OUT_OF_FILES,
    DFG_CANCELLED,

    DFG_REASON_COUNT
};

/* Such as "BelowThreshold". Empty for DFG_NO_REASON. */
const char *dfg_reason_name(enum dfg_reason reason);
/* A few words for a member's row in a table. Empty for the reasons of a run. */
const char *dfg_reason_phrase(enum dfg_reason reason);
bool dfg_reason_is_due(enum dfg_reason reason);

#endif
