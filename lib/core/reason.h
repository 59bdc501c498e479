/* Why a member or a run ended as it did. The names appear in JSON, resources and metrics. */
#ifndef DFG_CORE_REASON_H
#define DFG_CORE_REASON_H

#include <stdbool.h>

/* Makes an enum from a table's first column. */
#define DFG_ROW_NAME(name, ...) name,

/* Each reason, its name, and a few words for a member's row in a table. */
#define DFG_REASONS(ROW)                                                                           \
    ROW(DFG_NO_REASON, "", "")                                                                     \
    /* A member is due. */                                                                         \
    ROW(DFG_DUE_ALL, "All", "all were asked for")                                                  \
    ROW(DFG_DUE_FREE_SPACE, "FreeSpaceAbove", "enough to reclaim")                                 \
    ROW(DFG_DUE_QUOTA_USAGE, "QuotaUsageAbove", "close to its quota")                              \
    ROW(DFG_DUE_EXPRESSION, "DefragRule", "the rule holds")                                        \
    ROW(DFG_DUE_NOSPACE, "NoSpace", "full")                                                        \
    /* A member is skipped. */                                                                     \
    ROW(DFG_BELOW_THRESHOLD, "BelowThreshold", "below the threshold")                              \
    ROW(DFG_LEARNER, "Learner", "a learner")                                                       \
    ROW(DFG_NOT_SELECTED, "NotSelected", "not selected")                                           \
    ROW(DFG_NOT_LOCAL, "NotLocal", "on another node")                                              \
    ROW(DFG_UNHEALTHY, "Unhealthy", "not healthy")                                                 \
    ROW(DFG_WOULD_STAY_FULL, "WouldStayFull", "would stay full")                                   \
    ROW(DFG_NEEDS_LOCK, "NeedsLock", "not full; no lock")                                          \
    ROW(DFG_ALREADY_DONE, "AlreadyDone", "done earlier")                                           \
    ROW(DFG_KILLED_IN_PAUSE, "KilledInPause", "died in its last pause")                            \
    ROW(DFG_RECENT_HANDOVER, "RecentHandover", "leases must expire first")                         \
    /* A member went wrong. */                                                                     \
    ROW(DFG_RPC_ERROR, "RPCError", "the call failed")                                              \
    ROW(DFG_TIMED_OUT, "TimedOut", "timed out")                                                    \
    ROW(DFG_HANDOVER_FAILED, "HandoverFailed", "no handover")                                      \
    ROW(DFG_MEMBER_GONE, "MemberGone", "left the cluster")                                         \
    ROW(DFG_AFTER_SIZE_UNAVAILABLE, "AfterSizeUnavailable", "new size unknown")                    \
    /* A run as a whole. */                                                                        \
    ROW(DFG_COMPLETE, "Complete", "")                                                              \
    ROW(DFG_PLANNED, "Planned", "")                                                                \
    ROW(DFG_HEALTHY_CLUSTER, "Healthy", "")                                                        \
    ROW(DFG_QUEUED, "Queued", "")                                                                  \
    ROW(DFG_CLUSTER_NOT_HEALTHY, "ClusterNotHealthy", "")                                          \
    ROW(DFG_SNAPSHOT_RUNNING, "SnapshotInProgress", "")                                            \
    ROW(DFG_COMPACTION_RUNNING, "CompactionInProgress", "")                                        \
    ROW(DFG_CORRUPT, "Corrupt", "")                                                                \
    ROW(DFG_TOO_FEW_MEMBERS, "TooFewMembers", "")                                                  \
    ROW(DFG_UNSAFE_VERSION, "UnsafeVersion", "")                                                   \
    ROW(DFG_MEMBERSHIP_CHANGED, "MembershipChanged", "")                                           \
    ROW(DFG_LOCK_LOST, "LockLost", "")                                                             \
    ROW(DFG_QUOTA_UNKNOWN, "QuotaUnknown", "quota unknown")                                        \
    ROW(DFG_RULE_FAILED, "RuleFailed", "the rule failed")                                          \
    ROW(DFG_PAUSE_TOO_LONG, "PauseTooLong", "")                                                    \
    ROW(DFG_DEADLINE_EXCEEDED, "DeadlineExceeded", "")                                             \
    ROW(DFG_MEMBER_FAILED, "MemberFailed", "")                                                     \
    ROW(DFG_SNAPSHOT_FAILED, "SnapshotFailed", "")                                                 \
    ROW(DFG_DISK_UNKNOWN, "DiskUnknown", "")                                                       \
    ROW(DFG_DISK_TOO_FULL, "DiskTooFull", "")                                                      \
    ROW(DFG_HELD, "Held", "")                                                                      \
    ROW(DFG_COMPACTION_FAILED, "CompactionFailed", "")                                             \
    ROW(DFG_HOOK_FAILED, "HookFailed", "")                                                         \
    ROW(DFG_DRAIN_FAILED, "DrainFailed", "")                                                       \
    ROW(DFG_STILL_NOSPACE, "StillNoSpace", "")                                                     \
    ROW(DFG_UNREACHABLE_CLUSTER, "ClusterUnreachable", "")                                         \
    ROW(DFG_ACCESS_DENIED, "AccessDenied", "")                                                     \
    ROW(DFG_CLUSTER_NOT_FOUND, "ClusterNotFound", "")                                              \
    ROW(DFG_INVALID_INPUT, "InvalidInput", "")                                                     \
    ROW(DFG_OUT_OF_MEMORY, "OutOfMemory", "")                                                      \
    ROW(DFG_OUT_OF_FILES, "OutOfFiles", "")                                                        \
    ROW(DFG_CANCELLED, "Cancelled", "")

enum dfg_reason { DFG_REASONS(DFG_ROW_NAME) DFG_REASON_COUNT };

/* Such as "BelowThreshold". Empty for DFG_NO_REASON. */
const char *dfg_reason_name(enum dfg_reason reason);
/* A few words for a member's row in a table. Empty for the reasons of a run. */
const char *dfg_reason_phrase(enum dfg_reason reason);
bool dfg_reason_is_due(enum dfg_reason reason);

#endif
