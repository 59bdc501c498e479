/* Applies the rule to a member's sizes, and describes the rule. */
#include "core/rule.h"

#include "util/text.h"

#define USUAL_QUOTA (2 * DFG_GIB)

bool dfg_above_share(int64_t size, int64_t quota, int64_t percent)
{
    return size > quota / 100 * percent + quota % 100 * percent / 100;
}

static int64_t in_proportion(int64_t floor, int64_t db_size)
{
    return db_size > USUAL_QUOTA ? (int64_t)((double)floor * (double)db_size / USUAL_QUOTA) : floor;
}

/* A floor that was not given grows with a file of over 2 GiB, as the pause does. */
static struct dfg_rule rule_for_size(const struct dfg_rule *rule, int64_t db_size)
{
    struct dfg_rule sized = *rule;

    if (!sized.free_space_above)
        sized.free_space_above = in_proportion(DFG_DEFAULT_FREE_SPACE, db_size);
    if (!sized.min_reclaim)
        sized.min_reclaim = in_proportion(DFG_DEFAULT_MIN_RECLAIM, db_size);
    return sized;
}

static enum dfg_reason judge_expression(const char *text, struct dfg_expression_input input)
{
    struct dfg_expression_facts facts;
    struct defrag_error err;
    bool due = false;

    if (dfg_expression_check(&facts, text, &err) != DEFRAG_OK)
        return DFG_RULE_FAILED;
    if (facts.needs_quota && input.quota == DFG_UNKNOWN)
        return DFG_QUOTA_UNKNOWN;
    if (dfg_expression_evaluate(&due, text, &input, &err) != DEFRAG_OK)
        return DFG_RULE_FAILED;
    return due ? DFG_DUE_EXPRESSION : DFG_BELOW_THRESHOLD;
}

enum dfg_reason dfg_rule_judge(const struct dfg_rule *rule, int64_t db_size, int64_t in_use,
                               int64_t quota)
{
    struct dfg_rule sized = rule_for_size(rule, db_size);
    int64_t reclaimable = db_size - in_use;

    if (rule->expression)
        return judge_expression(rule->expression,
                                (struct dfg_expression_input){ db_size, in_use, quota });
    if (rule->all)
        return DFG_DUE_ALL;
    if (reclaimable > sized.free_space_above)
        return DFG_DUE_FREE_SPACE;
    if (!rule->quota_usage_above || reclaimable < sized.min_reclaim)
        return DFG_BELOW_THRESHOLD;
    if (quota == DFG_UNKNOWN)
        return DFG_QUOTA_UNKNOWN;
    return dfg_above_share(db_size, quota, rule->quota_usage_above) ? DFG_DUE_QUOTA_USAGE
                                                                    : DFG_BELOW_THRESHOLD;
}

bool dfg_rule_could_turn(const struct dfg_rule *rule, int64_t db_size, int64_t quota)
{
    struct dfg_expression_facts facts;
    struct defrag_error err;

    /* An expression need not be monotonic, so trying the extreme would prove nothing. */
    if (rule->expression)
        return dfg_expression_check(&facts, rule->expression, &err) == DEFRAG_OK &&
               facts.needs_in_use;
    return dfg_reason_is_due(dfg_rule_judge(rule, db_size, 0, quota));
}

void dfg_rule_describe(char *out, size_t size, const struct dfg_rule *given, int64_t db_size)
{
    const struct dfg_rule sized = rule_for_size(given, db_size), *rule = &sized;

    if (rule->expression || rule->all) {
        dfg_format(out, size, "%s", rule->all ? "every member" : rule->expression);
        return;
    }
    dfg_format(out, size, "over %s reclaimable", DFG_SIZE(rule->free_space_above));
    if (rule->quota_usage_above)
        dfg_append(out, size, ", or over %d%% of the quota with %s reclaimable",
                   (int)rule->quota_usage_above, DFG_SIZE(rule->min_reclaim));
}
