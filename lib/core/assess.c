/* Marks each member as due, or as skipped with a reason. */
#include "core/assess.h"

#include "core/disk.h"
#include "core/forecast.h"
#include "util/error.h"

#include <string.h>

#define SEPARATORS ", "

static size_t next_word(const char **list)
{
    *list += strspn(*list, SEPARATORS);
    return strcspn(*list, SEPARATORS);
}

static bool is_selected(const struct dfg_member *member, const char *list)
{
    for (size_t length; list && (length = next_word(&list)) > 0; list += length)
        if (dfg_member_is_called(member, list, length))
            return true;
    return !list;
}

enum defrag_code dfg_check_selection(const struct dfg_cluster *cluster,
                                     const struct dfg_sweep_settings *settings,
                                     struct defrag_error *err)
{
    const char *list = settings->members;

    for (size_t length; list && (length = next_word(&list)) > 0; list += length) {
        bool found = false;

        DFG_EACH_MEMBER (member, cluster)
            found |= dfg_member_is_called(member, list, length);
        if (found)
            continue;
        dfg_fail(err, DEFRAG_EFAILED, "--member: there is no member \"%.*s\"", (int)length, list);
        dfg_hint(err, "The members are:");
        DFG_EACH_MEMBER (member, cluster)
            dfg_hint(err, "  %s (%s)", member->name, member->id_text);
        return err->code;
    }
    return DEFRAG_OK;
}

bool dfg_member_is_due(const struct dfg_member *member)
{
    return member->record.outcome == DEFRAG_PENDING && dfg_reason_is_due(member->record.reason);
}

int64_t dfg_room_limit(const struct dfg_member *member, const struct dfg_sweep_settings *settings)
{
    double limit = (double)member->quota * settings->disalarm_threshold;

    return member->quota == DFG_NO_QUOTA || limit >= (double)INT64_MAX ? INT64_MAX : (int64_t)limit;
}

static bool is_over_limit(const struct dfg_member *member,
                          const struct dfg_sweep_settings *settings)
{
    return member->quota != DFG_UNKNOWN &&
           (member->seen.db_size > dfg_room_limit(member, settings) || dfg_member_at_quota(member));
}

const struct dfg_member *dfg_first_without_room(const struct dfg_cluster *cluster,
                                                const struct dfg_sweep_settings *settings)
{
    const struct dfg_member *unknown = NULL;

    DFG_EACH_MEMBER (member, cluster) {
        if (member->remote || !member->started)
            continue;
        if (member->seen.answered && is_over_limit(member, settings))
            return member;
        if (!unknown && (!member->seen.answered || member->quota == DFG_UNKNOWN))
            unknown = member;
    }
    return unknown;
}

/* Whether a defragmentation is known to leave the member over its limit. Where the in-use size
 * may be stale, only a peer that we have tried can tell. */
static bool would_stay_full(const struct dfg_cluster *cluster, const struct dfg_progress *progress,
                            const struct dfg_member *member, int64_t limit)
{
    if (dfg_member_in_use(member) <= limit)
        return false;
    DFG_EACH_MEMBER (peer, cluster)
        if (peer->record.outcome == DEFRAG_DEFRAGMENTED)
            return peer->record.size_after == DFG_UNKNOWN || peer->record.size_after > limit;
    return progress->sizes_fresh;
}

static enum dfg_reason judge_sizes(const struct dfg_cluster *cluster,
                                   const struct dfg_progress *progress,
                                   const struct dfg_member *member,
                                   const struct dfg_sweep_settings *settings)
{
    enum dfg_reason verdict = dfg_rule_judge(&settings->rule, member->seen.db_size,
                                             dfg_member_in_use(member), member->quota);

    if (!dfg_cluster_full(cluster))
        return verdict;
    if (member->quota == DFG_UNKNOWN)
        return settings->lock ? DFG_QUOTA_UNKNOWN : verdict;
    if (!is_over_limit(member, settings))
        return dfg_reason_is_due(verdict) && settings->lock ? DFG_NEEDS_LOCK : verdict;
    if (!would_stay_full(cluster, progress, member, dfg_room_limit(member, settings)))
        return DFG_DUE_NOSPACE;
    return dfg_reason_is_due(verdict) ? verdict : DFG_WOULD_STAY_FULL;
}

static enum dfg_reason judge(const struct dfg_cluster *cluster, const struct dfg_progress *progress,
                             const struct dfg_member *member,
                             const struct dfg_sweep_settings *settings)
{
    if (member->learner)
        return DFG_LEARNER;
    if (member->gone)
        return DFG_MEMBER_GONE;
    if (member->remote)
        return DFG_NOT_LOCAL;
    if (!is_selected(member, settings->members))
        return DFG_NOT_SELECTED;
    if (!member->seen.answered)
        return DFG_UNHEALTHY;

    enum dfg_reason verdict = judge_sizes(cluster, progress, member, settings);
    return dfg_reason_is_due(verdict) && member->seen.health != DEFRAG_HEALTHY ? DFG_UNHEALTHY
                                                                               : verdict;
}

/* --min-available lets us pass an unhealthy member by, but not the one that we were sent for. */
static bool stays_pending(const struct dfg_member *member,
                          const struct dfg_sweep_settings *settings)
{
    if (member->record.reason != DFG_UNHEALTHY)
        return dfg_reason_is_due(member->record.reason);
    return settings->min_available == DFG_UNKNOWN || settings->members || settings->local ||
           member->seen.health == DEFRAG_FROZEN;
}

static void note_sizes(struct dfg_member *member, struct dfg_progress *progress)
{
    struct dfg_record *record = &member->record;

    if (!member->seen.answered)
        return;
    if (progress->watching_sizes && member->seen.db_size < record->size_before)
        progress->shrunk = member->id;
    record->size_before = member->seen.db_size;
    record->in_use_before = member->seen.in_use;
}

void dfg_assess(struct dfg_cluster *cluster, struct dfg_progress *progress,
                const struct dfg_sweep_settings *settings)
{
    DFG_EACH_MEMBER (member, cluster)
        if (member->record.outcome == DEFRAG_DEFRAGMENTED &&
            member->record.size_after == DFG_UNKNOWN)
            member->record.size_after = member->seen.db_size;

    DFG_EACH_MEMBER (member, cluster) {
        struct dfg_record *record = &member->record;

        if (record->order > 0)
            continue;
        if (progress->handovers == 0)
            record->was_leader = member->id == cluster->leader;
        note_sizes(member, progress);
        if (record->reason != DFG_ALREADY_DONE)
            record->reason = judge(cluster, progress, member, settings);
        record->outcome = stays_pending(member, settings) ? DEFRAG_PENDING : DEFRAG_SKIPPED;
        record->forecast = dfg_member_is_due(member) ? dfg_forecast_for(cluster, member)
                                                     : (struct dfg_forecast){ 0 };
    }
}

static bool is_in_doubt(const struct dfg_member *member, const struct dfg_sweep_settings *settings)
{
    const struct dfg_record *record = &member->record;

    if (record->order > 0)
        return false;
    if (record->reason == DFG_BELOW_THRESHOLD || record->reason == DFG_QUOTA_UNKNOWN)
        return dfg_rule_could_turn(&settings->rule, member->seen.db_size, member->quota);
    if (record->reason == DFG_DUE_NOSPACE &&
        dfg_member_in_use(member) > dfg_room_limit(member, settings))
        return true;
    return settings->max_pause != DFG_UNKNOWN &&
           record->forecast.basis == DEFRAG_BASIS_DEFAULT_RATE &&
           record->forecast.pause_ms > settings->max_pause;
}

bool dfg_sizes_in_doubt(const struct dfg_cluster *cluster,
                        const struct dfg_sweep_settings *settings)
{
    DFG_EACH_MEMBER (member, cluster)
        if (is_in_doubt(member, settings))
            return true;
    return dfg_short_of_disk(cluster) != NULL;
}
