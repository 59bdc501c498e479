/* The name and the phrase of each reason. */
#include "core/reason.h"

static const struct {
    const char *name, *phrase;
} reasons[DFG_REASON_COUNT] = {
#define ROW(reason, name, phrase) [reason] = { name, phrase },
    DFG_REASONS(ROW)
#undef ROW
};

const char *dfg_reason_name(enum dfg_reason reason)
{
    return reasons[reason].name;
}

const char *dfg_reason_phrase(enum dfg_reason reason)
{
    return reasons[reason].phrase;
}

bool dfg_reason_is_due(enum dfg_reason reason)
{
    return reason == DFG_DUE_ALL || reason == DFG_DUE_FREE_SPACE || reason == DFG_DUE_QUOTA_USAGE ||
           reason == DFG_DUE_EXPRESSION || reason == DFG_DUE_NOSPACE;
}
