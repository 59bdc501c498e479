/* Which members are worth a defragmentation. */
#ifndef DFG_CORE_RULE_H
#define DFG_CORE_RULE_H

#include "core/reason.h"
#include "options/conflicts.h"
#include "util/units.h"

/* Returns a reason for which dfg_reason_is_due() holds, or why the member is not due.
 * quota may be DFG_UNKNOWN or DFG_NO_QUOTA. */
enum dfg_reason dfg_rule_judge(const struct dfg_rule *rule, int64_t db_size, int64_t in_use,
                               int64_t quota);

/* Whether size is above this percentage of the quota. Exact, and safe from overflow. */
bool dfg_above_share(int64_t size, int64_t quota, int64_t percent);

/* Whether the member could turn out to be due once its size in use has been refreshed. */
bool dfg_rule_could_turn(const struct dfg_rule *rule, int64_t db_size, int64_t quota);

/* Such as "over 200.0 MiB reclaimable". */
void dfg_rule_describe(char *out, size_t size, const struct dfg_rule *given, int64_t db_size);

#define DFG_NO_QUOTA DEFRAG_NO_QUOTA

#endif
