/* The safety checks that come before every step. */
#ifndef DFG_CORE_GATE_H
#define DFG_CORE_GATE_H

#include "core/assess.h"
#include "core/decision.h"

/* Finds the leader and the revision, and marks the members that do not follow that leader. */
void dfg_health_settle(struct dfg_cluster *cluster);

/* The checks return DFG_NO_REASON, or a reason to defer that *why puts into words. */

/* Each check returns a step that is blocked, or one with DFG_NO_OBSTACLE. */

struct dfg_step dfg_check_alarms(const struct dfg_cluster *cluster);
/* The gate. min_available may be DFG_UNKNOWN, and then every voter must be healthy. */
struct dfg_step dfg_check_health(const struct dfg_cluster *cluster, int64_t min_available);

/* Healthy, or under --local a peer that is connected. */
bool dfg_is_available(const struct dfg_member *member);
/* Counts the available voters. */
size_t dfg_count_available(const struct dfg_cluster *cluster);

#define DFG_MAX_HANDOVERS 3

struct dfg_situation {
    const struct dfg_cluster *cluster;
    const struct dfg_progress *progress;
    const struct dfg_sweep_settings *settings;
    const struct dfg_member *next; /* The first that is due, or NULL. */
    bool to_survey, to_compact, to_refresh;
};

/* Returns a step, or DFG_UNDECIDED to leave the decision to the next stage. */
typedef struct dfg_step dfg_stage(const struct dfg_situation *now);

#define DFG_UNDECIDED ((struct dfg_step){ .kind = DFG_STEP_DONE })

/* These stop a sweep. */
dfg_stage dfg_check_undisturbed, dfg_check_spare_member, dfg_check_versions, dfg_check_deadline,
    dfg_check_rule_applies, dfg_check_max_pause, dfg_check_room_for_lock, dfg_check_data_dir,
    dfg_check_disk;

/* These make it wait. */
dfg_stage dfg_check_lock, dfg_check_inflight, dfg_check_gate, dfg_check_target_health,
    dfg_check_backups;

bool dfg_is_too_late(const struct dfg_situation *now);

bool dfg_is_locked_out(const struct dfg_situation *now);
const struct dfg_member *dfg_first_with(const struct dfg_cluster *cluster, enum dfg_reason reason);

#endif
