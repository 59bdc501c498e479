/* Fills in the public view of a member. */
#include "report/member_view.h"

#include "core/assess.h"

static int64_t if_forecast(const struct dfg_forecast *forecast, int64_t value)
{
    return forecast->basis == DEFRAG_BASIS_NONE ? DEFRAG_UNKNOWN : value;
}

struct defrag_member dfg_member_view(const struct dfg_member *member)
{
    const struct dfg_record *record = &member->record;
    const struct dfg_forecast *forecast = &record->forecast;

    return (struct defrag_member){
        .id = member->id,
        .name = member->name,
        .url = member->url,
        .version = member->seen.version,
        .problem = member->seen.problem,
        .role = member->learner      ? DEFRAG_ROLE_LEARNER
                : record->was_leader ? DEFRAG_ROLE_LEADER
                                     : DEFRAG_ROLE_FOLLOWER,
        .health = member->seen.health,
        .outcome = record->outcome,
        .due = dfg_member_is_due(member),
        .size = member->seen.db_size,
        .in_use = member->seen.in_use,
        .quota = member->quota,
        .size_before = record->size_before,
        .in_use_before = record->in_use_before,
        .size_after = record->size_after,
        .pause_ms = record->pause_ms,
        .forecast_basis = forecast->basis,
        .forecast_ms = if_forecast(forecast, forecast->pause_ms),
        .forecast_low_ms = if_forecast(forecast, forecast->low_ms),
        .forecast_high_ms = if_forecast(forecast, forecast->high_ms),
        .disk_needed = if_forecast(forecast, forecast->disk_needed),
    };
}
