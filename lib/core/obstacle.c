/* For each obstacle: whether waiting may remove it, and the reason that reports give. */
#include "core/obstacle.h"

static const struct {
    enum dfg_step_kind kind;
    enum dfg_reason reason;
} obstacles[] = {
    [DFG_NO_OBSTACLE] = { DFG_STEP_DONE, DFG_NO_REASON },
    [DFG_CORRUPT_ALARM] = { DFG_STEP_STOP, DFG_CORRUPT },
    [DFG_MEMBERS_CHANGED] = { DFG_STEP_STOP, DFG_MEMBERSHIP_CHANGED },
    [DFG_OUR_LOCK_LOST] = { DFG_STEP_STOP, DFG_LOCK_LOST },
    [DFG_FILE_SHRANK] = { DFG_STEP_STOP, DFG_QUEUED },
    [DFG_LOCAL_AND_FULL] = { DFG_STEP_STOP, DFG_STILL_NOSPACE },
    [DFG_MIN_AVAILABLE_TOO_HIGH] = { DFG_STEP_STOP, DFG_TOO_FEW_MEMBERS },
    [DFG_NO_SPARE_MEMBER] = { DFG_STEP_STOP, DFG_TOO_FEW_MEMBERS },
    [DFG_PEERS_UNKNOWN] = { DFG_STEP_STOP, DFG_CLUSTER_NOT_HEALTHY },
    [DFG_VERSION_UNSAFE] = { DFG_STEP_STOP, DFG_UNSAFE_VERSION },
    [DFG_PAST_DEADLINE] = { DFG_STEP_STOP, DFG_DEADLINE_EXCEEDED },
    [DFG_RULE_NEEDS_QUOTA] = { DFG_STEP_STOP, DFG_QUOTA_UNKNOWN },
    [DFG_RULE_DIVIDES_BY_ZERO] = { DFG_STEP_STOP, DFG_RULE_FAILED },
    [DFG_NO_ROOM_FOR_LOCK] = { DFG_STEP_STOP, DFG_NEEDS_LOCK },
    [DFG_WRONG_DATA_DIR] = { DFG_STEP_STOP, DFG_DISK_UNKNOWN },
    [DFG_SHORT_OF_DISK] = { DFG_STEP_STOP, DFG_DISK_TOO_FULL },
    [DFG_ON_HOLD] = { DFG_STEP_STOP, DFG_HELD },
    [DFG_OVER_MAX_PAUSE] = { DFG_STEP_STOP, DFG_PAUSE_TOO_LONG },
    [DFG_LEADER_RETURNS] = { DFG_STEP_STOP, DFG_HANDOVER_FAILED },
    [DFG_DRAINED_OUT_OF_SCOPE] = { DFG_STEP_STOP, DFG_QUEUED },
    [DFG_DRAINS_FAIL] = { DFG_STEP_STOP, DFG_CLUSTER_NOT_HEALTHY },
    [DFG_EVENTS_UNKNOWN] = { DFG_STEP_STOP, DFG_STILL_NOSPACE },
    [DFG_LOCKED_OUT] = { DFG_STEP_WAIT, DFG_QUEUED },
    [DFG_CALL_IN_FLIGHT] = { DFG_STEP_WAIT, DFG_QUEUED },
    [DFG_VOTER_UNHEALTHY] = { DFG_STEP_WAIT, DFG_CLUSTER_NOT_HEALTHY },
    [DFG_TOO_FEW_HEALTHY] = { DFG_STEP_WAIT, DFG_CLUSTER_NOT_HEALTHY },
    [DFG_TARGET_UNHEALTHY] = { DFG_STEP_WAIT, DFG_CLUSTER_NOT_HEALTHY },
    [DFG_UNHEALTHY_AFTER_PAUSE] = { DFG_STEP_WAIT, DFG_CLUSTER_NOT_HEALTHY },
    [DFG_SENDING_SNAPSHOT] = { DFG_STEP_WAIT, DFG_SNAPSHOT_RUNNING },
    [DFG_NO_SUCCESSOR] = { DFG_STEP_WAIT, DFG_CLUSTER_NOT_HEALTHY },
};

struct dfg_step dfg_blocked_by(enum dfg_obstacle obstacle, const struct dfg_member *member)
{
    return (struct dfg_step){ .kind = obstacles[obstacle].kind,
                              .member = member,
                              .obstacle = obstacle,
                              .reason = obstacles[obstacle].reason };
}
