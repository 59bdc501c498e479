/* For each obstacle: whether waiting may remove it, and the reason that reports give. */
#include "core/decision.h"

static const struct {
    enum dfg_step_kind kind;
    enum dfg_reason reason;
} obstacles[] = {
#define ROW(name, kind, reason, words) [name] = { DFG_STEP_##kind, reason },
    DFG_OBSTACLES(ROW)
#undef ROW
};

struct dfg_step dfg_blocked_by(enum dfg_obstacle obstacle, const struct dfg_member *member)
{
    return (struct dfg_step){ .kind = obstacles[obstacle].kind,
                              .member = member,
                              .obstacle = obstacle,
                              .reason = obstacles[obstacle].reason };
}
