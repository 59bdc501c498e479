/* What a decision returns: a step to take, or the obstacle that is in the way. */
#ifndef DFG_OBSTACLE_H
#define DFG_OBSTACLE_H

#include "core/cluster.h"

enum dfg_step_kind {
    DFG_STEP_DONE,
    DFG_STEP_STOP, /* Waiting would not help. */
    DFG_STEP_WAIT,
    DFG_STEP_AUTHORISE,
    DFG_STEP_CLEAR_INFLIGHT,
    DFG_STEP_LOCK,
    DFG_STEP_PROBE_TWICE,
    DFG_STEP_ASK_CALLER,
    DFG_STEP_SURVEY,
    DFG_STEP_SNAPSHOT,
    DFG_STEP_DELETE_EVENTS,
    DFG_STEP_COMPACT,
    DFG_STEP_REFRESH,
    DFG_STEP_REST,
    DFG_STEP_HAND_OVER,
    DFG_STEP_BEFORE_MEMBER,
    DFG_STEP_DEFRAGMENT,
    DFG_STEP_AFTER_MEMBER,
    DFG_STEP_RESTORE_MEMBER, /* The after hook, for a member that an earlier run left drained. */
    DFG_STEP_DISARM,
};

/* lib/report/obstacles.c has the words for each. */
enum dfg_obstacle {
    DFG_NO_OBSTACLE,
    DFG_CORRUPT_ALARM,
    DFG_MEMBERS_CHANGED,
    DFG_OUR_LOCK_LOST,
    DFG_FILE_SHRANK, /* Without a lock, that shows another runner at work. */
    DFG_LOCAL_AND_FULL,
    DFG_MIN_AVAILABLE_TOO_HIGH,
    DFG_NO_SPARE_MEMBER,
    DFG_PEERS_UNKNOWN,
    DFG_VERSION_UNSAFE,
    DFG_PAST_DEADLINE,
    DFG_RULE_NEEDS_QUOTA,
    DFG_RULE_DIVIDES_BY_ZERO,
    DFG_NO_ROOM_FOR_LOCK,
    DFG_WRONG_DATA_DIR,
    DFG_SHORT_OF_DISK,
    DFG_ON_HOLD,
    DFG_OVER_MAX_PAUSE,
    DFG_LEADER_RETURNS,
    DFG_DRAINED_OUT_OF_SCOPE,
    DFG_DRAINS_FAIL,
    DFG_EVENTS_UNKNOWN,
    DFG_LOCKED_OUT,
    DFG_CALL_IN_FLIGHT,
    DFG_VOTER_UNHEALTHY,
    DFG_TOO_FEW_HEALTHY, /* For --min-available. */
    DFG_TARGET_UNHEALTHY,
    DFG_UNHEALTHY_AFTER_PAUSE,
    DFG_SENDING_SNAPSHOT,
    DFG_NO_SUCCESSOR,
};

struct dfg_step {
    enum dfg_step_kind kind;
    const struct dfg_member *member;    /* Whom the step or the obstacle concerns, or NULL. */
    const struct dfg_member *successor; /* Who takes over in a handover. */
    enum dfg_obstacle obstacle;         /* Why to stop or wait, */
    enum dfg_reason reason;             /* and the name under which that is reported. */
};

/* The step that waits or stops for an obstacle. member may be NULL. */
struct dfg_step dfg_blocked_by(enum dfg_obstacle obstacle, const struct dfg_member *member);

#endif
