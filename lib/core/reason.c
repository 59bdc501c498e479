/* The name and the phrase of each reason. */
#include "core/reason.h"

static const struct {
    const char *name, *phrase;
} reasons[DFG_REASON_COUNT] = {
    [DFG_NO_REASON] = { "", "" },
    [DFG_DUE_ALL] = { "All", "all were asked for" },
    [DFG_DUE_FREE_SPACE] = { "FreeSpaceAbove", "enough to reclaim" },
    [DFG_DUE_QUOTA_USAGE] = { "QuotaUsageAbove", "close to its quota" },
    [DFG_DUE_EXPRESSION] = { "DefragRule", "the rule holds" },
    [DFG_DUE_NOSPACE] = { "NoSpace", "full" },
    [DFG_BELOW_THRESHOLD] = { "BelowThreshold", "below the threshold" },
    [DFG_LEARNER] = { "Learner", "a learner" },
    [DFG_NOT_SELECTED] = { "NotSelected", "not selected" },
    [DFG_NOT_LOCAL] = { "NotLocal", "on another node" },
    [DFG_UNHEALTHY] = { "Unhealthy", "not healthy" },
    [DFG_WOULD_STAY_FULL] = { "WouldStayFull", "would stay full" },
    [DFG_NEEDS_LOCK] = { "NeedsLock", "not full; no lock" },
    [DFG_ALREADY_DONE] = { "AlreadyDone", "done earlier" },
    [DFG_KILLED_IN_PAUSE] = { "KilledInPause", "died in its last pause" },
    [DFG_RECENT_HANDOVER] = { "RecentHandover", "leases must expire first" },
    [DFG_RPC_ERROR] = { "RPCError", "the call failed" },
    [DFG_TIMED_OUT] = { "TimedOut", "timed out" },
    [DFG_HANDOVER_FAILED] = { "HandoverFailed", "no handover" },
    [DFG_MEMBER_GONE] = { "MemberGone", "left the cluster" },
    [DFG_AFTER_SIZE_UNAVAILABLE] = { "AfterSizeUnavailable", "new size unknown" },
    [DFG_COMPLETE] = { "Complete", "" },
    [DFG_PLANNED] = { "Planned", "" },
    [DFG_HEALTHY_CLUSTER] = { "Healthy", "" },
    [DFG_QUEUED] = { "Queued", "" },
    [DFG_CLUSTER_NOT_HEALTHY] = { "ClusterNotHealthy", "" },
    [DFG_SNAPSHOT_RUNNING] = { "SnapshotInProgress", "" },
    [DFG_COMPACTION_RUNNING] = { "CompactionInProgress", "" },
    [DFG_CORRUPT] = { "Corrupt", "" },
    [DFG_TOO_FEW_MEMBERS] = { "TooFewMembers", "" },
    [DFG_UNSAFE_VERSION] = { "UnsafeVersion", "" },
    [DFG_MEMBERSHIP_CHANGED] = { "MembershipChanged", "" },
    [DFG_LOCK_LOST] = { "LockLost", "" },
    [DFG_QUOTA_UNKNOWN] = { "QuotaUnknown", "quota unknown" },
    [DFG_RULE_FAILED] = { "RuleFailed", "the rule failed" },
    [DFG_PAUSE_TOO_LONG] = { "PauseTooLong", "" },
    [DFG_DEADLINE_EXCEEDED] = { "DeadlineExceeded", "" },
    [DFG_MEMBER_FAILED] = { "MemberFailed", "" },
    [DFG_SNAPSHOT_FAILED] = { "SnapshotFailed", "" },
    [DFG_DISK_UNKNOWN] = { "DiskUnknown", "" },
    [DFG_DISK_TOO_FULL] = { "DiskTooFull", "" },
    [DFG_HELD] = { "Held", "" },
    [DFG_COMPACTION_FAILED] = { "CompactionFailed", "" },
    [DFG_HOOK_FAILED] = { "HookFailed", "" },
    [DFG_STILL_NOSPACE] = { "StillNoSpace", "" },
    [DFG_UNREACHABLE_CLUSTER] = { "ClusterUnreachable", "" },
    [DFG_ACCESS_DENIED] = { "AccessDenied", "" },
    [DFG_CLUSTER_NOT_FOUND] = { "ClusterNotFound", "" },
    [DFG_INVALID_INPUT] = { "InvalidInput", "" },
    [DFG_OUT_OF_MEMORY] = { "OutOfMemory", "" },
    [DFG_OUT_OF_FILES] = { "OutOfFiles", "" },
    [DFG_CANCELLED] = { "Cancelled", "" },
};

const char *dfg_reason_name(enum dfg_reason reason)
{
    return reasons[reason].name;
}

const char *dfg_reason_phrase(enum dfg_reason reason)
{
    return reasons[reason].phrase;
}

bool dfg_reason_is_due(enum dfg_reason reason)
{
    return reason == DFG_DUE_ALL || reason == DFG_DUE_FREE_SPACE || reason == DFG_DUE_QUOTA_USAGE ||
           reason == DFG_DUE_EXPRESSION || reason == DFG_DUE_NOSPACE;
}
