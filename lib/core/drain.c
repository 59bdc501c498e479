/* Says which hooks there are, which member may be drained, and what the after hook is told. */
#include "core/drain.h"

bool dfg_has_before_hook(const struct dfg_hook_settings *hooks)
{
    return hooks->before || hooks->before_command;
}

bool dfg_has_after_hook(const struct dfg_hook_settings *hooks)
{
    return hooks->after || hooks->after_command;
}

bool dfg_puts_members_back(const struct dfg_hook_settings *hooks)
{
    return dfg_has_after_hook(hooks) || hooks->drain;
}

const struct dfg_member *dfg_marked_as_drained(const struct dfg_cluster *cluster)
{
    const struct dfg_member *member =
        cluster->drained.present ? dfg_cluster_find(cluster, cluster->drained.member) : NULL;

    return member && !member->gone ? member : NULL;
}

bool dfg_is_out_of_scope(const struct dfg_member *member)
{
    return member->remote || member->record.reason == DFG_NOT_SELECTED;
}

enum defrag_hook_outcome dfg_hook_outcome(const struct dfg_member *member)
{
    if (member->seen.health == DEFRAG_FROZEN)
        return DEFRAG_HOOK_UNKNOWN;
    if (member->record.outcome == DEFRAG_DEFRAGMENTED)
        return DEFRAG_HOOK_DEFRAGMENTED;
    return member->record.outcome == DEFRAG_FAILED ? DEFRAG_HOOK_FAILED : DEFRAG_HOOK_UNTOUCHED;
}
