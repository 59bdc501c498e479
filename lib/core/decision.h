/* What a decision returns: a step to take, or the obstacle that is in the way. */
#ifndef DFG_CORE_DECISION_H
#define DFG_CORE_DECISION_H

#include "core/cluster.h"

/* Each step: the public step that its events name, its traits and its function in lib/sweep, and
 * what core/dry_run.c assumes of it. A step that a dry run never meets has NULL there. */
#define DFG_STEPS(ROW)                                                                             \
    ROW(DFG_STEP_DONE, PROBE, 0, finish, NULL)                                                     \
    ROW(DFG_STEP_STOP, PROBE, 0, stop, NULL)                                                       \
    ROW(DFG_STEP_WAIT, WAIT, 0, try_later, NULL)                                                   \
    ROW(DFG_STEP_AUTHORISE, CONNECT, 0, dfg_authorise, NULL)                                       \
    ROW(DFG_STEP_CLEAR_INFLIGHT, WAIT, 0, dfg_clear_inflight, inflight_cleared)                    \
    ROW(DFG_STEP_LOCK, LOCK, COMMITS, dfg_take_lock, locked)                                       \
    ROW(DFG_STEP_PROBE_TWICE, LOCK, COMMITS, dfg_probe_twice, NULL)                                \
    ROW(DFG_STEP_AWAIT_TURN, WAIT, PROGRESS, dfg_await_turn, NULL)                                 \
    ROW(DFG_STEP_ASK_CALLER, OTHER, COMMITS, ask_caller, NULL)                                     \
    ROW(DFG_STEP_SURVEY, PROBE, PROGRESS, survey, NULL)                                            \
    ROW(DFG_STEP_SNAPSHOT, SNAPSHOT, GATED | KEPT, dfg_save_snapshot, saved)                       \
    ROW(DFG_STEP_DELETE_EVENTS, COMPACT, GATED, dfg_delete_events, events_deleted)                 \
    ROW(DFG_STEP_COMPACT, COMPACT, GATED | KEPT, dfg_compact, compacted)                           \
    ROW(DFG_STEP_REFRESH, REFRESH, 0, dfg_refresh, refreshed)                                      \
    ROW(DFG_STEP_REST, REST, COMMITS | PROGRESS, rest, NULL)                                       \
    ROW(DFG_STEP_HAND_OVER, HAND_OVER, GATED | PAUSES, dfg_hand_over, handed_over)                 \
    ROW(DFG_STEP_BEFORE_MEMBER, BEFORE_MEMBER, COMMITS | FRESH | PAUSES, dfg_before_member, NULL)  \
    ROW(DFG_STEP_DEFRAGMENT, DEFRAGMENT, GATED | PAUSES, dfg_defragment, defragmented)             \
    ROW(DFG_STEP_AFTER_MEMBER, AFTER_MEMBER, COMMITS, dfg_after_member, NULL)                      \
    ROW(DFG_STEP_RESTORE_MEMBER, AFTER_MEMBER, COMMITS, dfg_restore_member, NULL)                  \
    ROW(DFG_STEP_DISARM, DISARM, COMMITS | PROGRESS, dfg_disarm, disarmed)

enum dfg_step_kind { DFG_STEPS(DFG_ROW_NAME) };

/* Each obstacle: whether waiting may remove it, the reason that reports give, and the function in
 * report/obstacles.c that words it. */
#define DFG_OBSTACLES(ROW)                                                                         \
    ROW(DFG_CORRUPT_ALARM, STOP, DFG_CORRUPT, corrupt_alarm)                                       \
    ROW(DFG_MEMBERS_CHANGED, STOP, DFG_MEMBERSHIP_CHANGED, members_changed)                        \
    ROW(DFG_OUR_LOCK_LOST, STOP, DFG_LOCK_LOST, our_lock_lost)                                     \
    ROW(DFG_FILE_SHRANK, STOP, DFG_QUEUED, file_shrank)                                            \
    ROW(DFG_LOCAL_AND_FULL, STOP, DFG_STILL_NOSPACE, local_and_full)                               \
    ROW(DFG_TURN_NOT_TAKEN, STOP, DFG_STILL_NOSPACE, turn_not_taken)                               \
    ROW(DFG_MIN_AVAILABLE_TOO_HIGH, STOP, DFG_TOO_FEW_MEMBERS, min_available_too_high)             \
    ROW(DFG_NO_SPARE_MEMBER, STOP, DFG_TOO_FEW_MEMBERS, no_spare_member)                           \
    ROW(DFG_PEERS_UNKNOWN, STOP, DFG_CLUSTER_NOT_HEALTHY, peers_unknown)                           \
    ROW(DFG_VERSION_UNSAFE, STOP, DFG_UNSAFE_VERSION, version_unsafe)                              \
    ROW(DFG_PAST_DEADLINE, STOP, DFG_DEADLINE_EXCEEDED, past_deadline)                             \
    ROW(DFG_RULE_NEEDS_QUOTA, STOP, DFG_QUOTA_UNKNOWN, rule_needs_quota)                           \
    ROW(DFG_RULE_DIVIDES_BY_ZERO, STOP, DFG_RULE_FAILED, rule_divides_by_zero)                     \
    ROW(DFG_NO_ROOM_FOR_LOCK, STOP, DFG_NEEDS_LOCK, no_room_for_lock)                              \
    ROW(DFG_WRONG_DATA_DIR, STOP, DFG_DISK_UNKNOWN, wrong_data_dir)                                \
    ROW(DFG_SHORT_OF_DISK, STOP, DFG_DISK_TOO_FULL, short_of_disk)                                 \
    ROW(DFG_ON_HOLD, STOP, DFG_HELD, on_hold)                                                      \
    ROW(DFG_OVER_MAX_PAUSE, STOP, DFG_PAUSE_TOO_LONG, over_max_pause)                              \
    ROW(DFG_LEADER_RETURNS, STOP, DFG_HANDOVER_FAILED, leader_returns)                             \
    ROW(DFG_DRAINED_OUT_OF_SCOPE, STOP, DFG_QUEUED, drained_out_of_scope)                          \
    ROW(DFG_DRAINS_FAIL, STOP, DFG_CLUSTER_NOT_HEALTHY, drains_fail)                               \
    ROW(DFG_EVENTS_UNKNOWN, STOP, DFG_STILL_NOSPACE, events_unknown)                               \
    ROW(DFG_LOCKED_OUT, WAIT, DFG_QUEUED, locked_out)                                              \
    ROW(DFG_CALL_IN_FLIGHT, WAIT, DFG_QUEUED, call_in_flight)                                      \
    ROW(DFG_VOTER_UNHEALTHY, WAIT, DFG_CLUSTER_NOT_HEALTHY, voter_unhealthy)                       \
    ROW(DFG_TOO_FEW_HEALTHY, WAIT, DFG_CLUSTER_NOT_HEALTHY, too_few_healthy)                       \
    ROW(DFG_TARGET_UNHEALTHY, WAIT, DFG_CLUSTER_NOT_HEALTHY, target_unhealthy)                     \
    ROW(DFG_UNHEALTHY_AFTER_PAUSE, WAIT, DFG_CLUSTER_NOT_HEALTHY, unhealthy_after_pause)           \
    ROW(DFG_SENDING_SNAPSHOT, WAIT, DFG_SNAPSHOT_RUNNING, sending_snapshot)                        \
    ROW(DFG_NO_SUCCESSOR, WAIT, DFG_CLUSTER_NOT_HEALTHY, no_successor)

enum dfg_obstacle { DFG_NO_OBSTACLE, DFG_OBSTACLES(DFG_ROW_NAME) };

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
