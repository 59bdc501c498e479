/* Which members are worth a defragmentation. */
#ifndef DFG_RULE_H
#define DFG_RULE_H

#include "core/reason.h"
#include "options/rule.h"
#include "util/units.h"

/* Returns a reason for which dfg_reason_is_due() holds, or why the member is not due.
 * quota may be DFG_UNKNOWN or DFG_NO_QUOTA. */
enum dfg_reason dfg_rule_judge(const struct dfg_rule *rule, int64_t db_size, int64_t in_use,
                               int64_t quota);

/* Exact, and without overflow at any quota. */
bool dfg_above_share(int64_t size, int64_t quota, int64_t percent);

/* Whether a smaller in-use size could make due a member that is not. */
bool dfg_rule_could_turn(const struct dfg_rule *rule, int64_t db_size, int64_t quota);

/* Such as "over 200.0 MiB reclaimable". */
void dfg_rule_describe(char *out, size_t size, const struct dfg_rule *rule);

#define DFG_NO_QUOTA INT64_MAX

#endif
