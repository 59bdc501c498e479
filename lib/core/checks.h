/* The reasons to stop or wait. step.c puts them in order. */
#ifndef DFG_CHECKS_H
#define DFG_CHECKS_H

#include "core/step.h"

struct dfg_situation {
    const struct dfg_cluster *cluster;
    const struct dfg_progress *progress;
    const struct defrag_options *options;
    struct defrag_error *why;
    const struct dfg_member *next; /* The first that is due, or NULL. */
    bool to_compact, to_refresh;
};

/* Returns a step, or DFG_UNDECIDED to leave the decision to the next stage. */
typedef struct dfg_step dfg_stage(const struct dfg_situation *now);

#define DFG_UNDECIDED ((struct dfg_step){ .kind = DFG_STEP_DONE })

/* What waiting cannot cure. */
dfg_stage dfg_check_undisturbed, dfg_check_local_can_lock, dfg_check_spare_member,
    dfg_check_versions, dfg_check_deadline, dfg_check_rule_applies, dfg_check_max_pause,
    dfg_check_room_for_lock;

/* What it can. */
dfg_stage dfg_check_lock, dfg_check_inflight, dfg_check_gate, dfg_check_target_health,
    dfg_unless_sending_snapshot;

bool dfg_is_too_late(const struct dfg_situation *now);
struct dfg_step dfg_stop_at_deadline(const struct dfg_situation *now);

bool dfg_is_locked_out(const struct dfg_situation *now);
const struct dfg_member *dfg_first_with(const struct dfg_cluster *cluster, enum dfg_reason reason);

/* Adds a line to the hint with the ways to shrink a learner. */
void dfg_hint_at_learner(struct defrag_error *why, const struct dfg_member *learner);

#endif
