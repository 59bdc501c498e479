/* Refuses a rule whose fields contradict each other. */
#include "options/rule.h"

#include "util/error.h"

static int64_t free_space_floor(const struct dfg_rule *rule)
{
    return rule->free_space_above ? rule->free_space_above : DFG_DEFAULT_FREE_SPACE;
}

enum defrag_code dfg_rule_check(const struct dfg_rule *rule, enum dfg_spelling spelling,
                                struct defrag_error *err)
{
    static const struct {
        const char *all, *free, *usage, *reclaim;
    } spellings[] = {
        [DFG_AS_FLAGS] = { "--all", "--free-space-above", "--quota-usage-above", "--min-reclaim" },
        [DFG_AS_FIELDS] = { "all", "freeSpaceAbove", "quotaUsageAbove", "minReclaim" },
    };
    const char *all = spellings[spelling].all;
    const char *free_space = spellings[spelling].free;
    const char *usage = spellings[spelling].usage;
    const char *reclaim = spellings[spelling].reclaim;
    const char *threshold = rule->free_space_above    ? free_space
                            : rule->quota_usage_above ? usage
                            : rule->min_reclaim       ? reclaim
                                                      : NULL;

    if (rule->expression && (rule->all || threshold))
        return dfg_fail(err, DEFRAG_EINVAL, "--defrag-rule cannot be combined with %s",
                        rule->all ? all : threshold);
    if (rule->all && threshold)
        return dfg_fail(err, DEFRAG_EINVAL, "%s cannot be combined with %s", all, threshold);
    if (rule->free_space_above < 0 || rule->min_reclaim < 0)
        return dfg_fail(err, DEFRAG_EINVAL, "%s must be above zero",
                        rule->min_reclaim < 0 ? reclaim : free_space);
    if (rule->min_reclaim && !rule->quota_usage_above)
        return dfg_fail(err, DEFRAG_EINVAL, "%s needs %s", reclaim, usage);
    if (rule->min_reclaim > free_space_floor(rule))
        return dfg_fail(err, DEFRAG_EINVAL, "%s (%s) may not exceed %s (%s%s)", reclaim,
                        DFG_SIZE(rule->min_reclaim), free_space, DFG_SIZE(free_space_floor(rule)),
                        rule->free_space_above ? "" : " by default");
    return DEFRAG_OK;
}
