/* Findings as data: what is wrong with a writable cluster, and what fills a full one. */
#include "core/findings.h"

#include "core/assess.h"

#include <string.h>

/* Findings about a writable cluster, as data. lib/report puts them into words. */

#define ALERT_ABOVE_IN_USE (100 * DFG_MIB)
#define FEW_REVISIONS 100
/* Kubernetes keeps ten minutes at most, which a very busy cluster fills with half of this. */
#define TOO_MANY_REVISIONS 1000000

static int64_t reclaimable(const struct dfg_member *member)
{
    return member->seen.db_size - dfg_member_in_use(member);
}

static bool has_much_to_reclaim(const struct dfg_member *member)
{
    return reclaimable(member) > member->seen.db_size / 10;
}

struct dfg_quota_finding dfg_find_quota_pressure(const struct dfg_cluster *cluster)
{
    struct dfg_quota_finding finding = { .kind = DFG_QUOTA_FINE };
    double highest = DFG_NEAR_QUOTA_PERCENT;

    DFG_EACH_MEMBER (member, cluster) {
        if (!member->seen.answered || !dfg_member_has_quota(member))
            continue;

        double percent = (double)member->seen.db_size * 100 / (double)member->quota;
        if (percent <= highest)
            continue;
        highest = percent;
        finding.kind = has_much_to_reclaim(member) ? DFG_QUOTA_RECLAIMABLE : DFG_QUOTA_IN_USE;
        finding.member = member;
        finding.percent = percent < INT32_MAX ? (int)percent : INT32_MAX;
        finding.reclaimable = reclaimable(member);
    }
    return finding;
}

static const struct dfg_member *most_fragmented(const struct dfg_cluster *cluster,
                                                enum dfg_reason skipped_as)
{
    const struct dfg_member *found = NULL;

    DFG_EACH_MEMBER (member, cluster)
        if (member->record.reason == skipped_as && has_much_to_reclaim(member) &&
            reclaimable(member) >= (found ? reclaimable(found) + 1 : DFG_MIB))
            found = member;
    return found;
}

const struct dfg_member *dfg_find_passed_over(const struct dfg_cluster *cluster)
{
    return most_fragmented(cluster, DFG_BELOW_THRESHOLD);
}

const struct dfg_member *dfg_find_fragmented_learner(const struct dfg_cluster *cluster)
{
    return most_fragmented(cluster, DFG_LEARNER);
}

const struct dfg_member *dfg_find_fragmentation_alert(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster)
        if (member->seen.answered && dfg_member_in_use(member) > ALERT_ABOVE_IN_USE &&
            reclaimable(member) > dfg_member_in_use(member))
            return member;
    return NULL;
}

bool dfg_is_failing_learner(const struct dfg_member *member)
{
    return member->learner && !member->gone && member->seen.health != DEFRAG_HEALTHY &&
           member->seen.health != DEFRAG_CONNECTED;
}

enum dfg_runner_finding dfg_find_other_runner(const struct dfg_cluster *cluster)
{
    uint64_t named = cluster->inflight.member;

    if (cluster->lock.hold_until)
        return DFG_HOLD_IN_PLACE;
    if (cluster->lock.present)
        return DFG_RUNNER_HOLDS_LOCK;
    if (!cluster->inflight.present)
        return DFG_NO_RUNNER;
    DFG_EACH_MEMBER (member, cluster)
        if ((named ? member->id == named : !member->learner) &&
            member->seen.health != DEFRAG_HEALTHY)
            return DFG_INFLIGHT_UNSETTLED;
    return DFG_INFLIGHT_LEFT_OVER;
}

enum dfg_history_finding dfg_judge_history(int64_t kept_revisions, int64_t keys,
                                           bool ever_compacted, enum dfg_kubernetes kubernetes)
{
    if (kept_revisions > TOO_MANY_REVISIONS)
        return kubernetes == DFG_NOT_KUBERNETES ? DFG_NOBODY_COMPACTS
                                                : DFG_API_SERVER_KEEPS_TOO_MUCH;
    if (ever_compacted || kept_revisions - keys < FEW_REVISIONS ||
        kubernetes == DFG_KUBERNETES_COMPACTING)
        return DFG_HISTORY_FINE;
    return kubernetes == DFG_KUBERNETES ? DFG_API_SERVER_HAS_NOT_COMPACTED : DFG_NOBODY_COMPACTS;
}

int64_t dfg_worrying_revision(int64_t current)
{
    if (current <= FEW_REVISIONS)
        return 0;
    return current > TOO_MANY_REVISIONS ? current - TOO_MANY_REVISIONS : 1;
}

/* Decides what fills a full cluster, from the sizes that a pass over its database foretells. */

/* A pass leaves room for the writes between this many more looks at the member. */
#define LOOKS_AHEAD 8

const char *dfg_filling_name(enum dfg_filling filling)
{
    static const char *const names[] = {
        [DFG_FILLING_UNKNOWN] = "", [DFG_FREE_PAGES] = "FreePages", [DFG_HISTORY] = "History",
        [DFG_EVENTS] = "Events",    [DFG_LIVE_DATA] = "LiveData",
    };

    return names[filling];
}

/* The name comes from a key, and goes into a command. */
static bool is_namespace(const char *name)
{
    return *name && *name != '-' && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")];
}

struct dfg_remedy dfg_remedy_within(const struct dfg_contents *contents, int64_t limit)
{
    const char *largest = contents->events_culprit.namespace_name;
    bool named = is_namespace(largest);
    const struct dfg_remedy mildest_first[] = {
        { DFG_FREE_PAGES, limit, contents->after.defragment, NULL },
        { DFG_HISTORY, limit, contents->after.compaction, NULL },
        { DFG_EVENTS, limit, named ? contents->after.largest_events : INT64_MAX, largest },
        { DFG_EVENTS, limit, contents->after.all_events, "*" },
    };

    for (size_t i = 0; i < (contents->events.keys > 0 ? 4 : 2); i++)
        if (mildest_first[i].size <= limit)
            return mildest_first[i];
    return (struct dfg_remedy){ DFG_LIVE_DATA, limit, contents->after.compaction, NULL };
}

/* What this run's defragmentations left at most, or DFG_UNKNOWN. */
static int64_t measured_size(const struct dfg_cluster *cluster)
{
    int64_t size = DFG_UNKNOWN;

    DFG_EACH_MEMBER (member, cluster)
        if (member->record.outcome == DEFRAG_DEFRAGMENTED && member->record.size_after > size)
            size = member->record.size_after;
    return size;
}

struct dfg_remedy dfg_remedy_for(const struct dfg_cluster *cluster,
                                 const struct dfg_contents *contents,
                                 const struct dfg_sweep_settings *settings)
{
    const struct dfg_member *member = dfg_tightest_voter(cluster, settings);
    int64_t limit = member ? dfg_room_limit(member, settings) : DFG_UNKNOWN;
    int64_t measured = measured_size(cluster);

    if (member && measured != DFG_UNKNOWN && measured <= limit)
        return (struct dfg_remedy){ DFG_FREE_PAGES, limit, measured, NULL };
    /* A measurement beats the forecast, or we would advise the same run again. */
    if (member && contents && measured > contents->after.defragment)
        limit -= measured - contents->after.defragment;
    if (member && contents)
        return dfg_remedy_within(contents, limit);
    if (member && measured == DFG_UNKNOWN && !dfg_wants_contents(cluster, settings))
        return (struct dfg_remedy){ DFG_FREE_PAGES, limit, dfg_member_in_use(member), NULL };
    return (struct dfg_remedy){ DFG_FILLING_UNKNOWN, limit, DFG_UNKNOWN, NULL };
}

bool dfg_pass_must_yield(int64_t quota, int64_t lowest, int64_t previous, int64_t now)
{
    int64_t step = now - previous;

    return step > 0 && (now - lowest > (quota - lowest) / 2 || step > (quota - now) / LOOKS_AHEAD);
}

bool dfg_has_nospace_alarm(const struct dfg_cluster *cluster, const struct dfg_member *member)
{
    for (size_t i = 0; i < cluster->alarm_count; i++)
        if (!cluster->alarms[i].corrupt && cluster->alarms[i].member == member->id)
            return true;
    return false;
}

static bool explains_better(const struct dfg_cluster *cluster, const struct dfg_member *one,
                            const struct dfg_member *other)
{
    bool alarmed = dfg_has_nospace_alarm(cluster, one);

    if (one->quota != other->quota)
        return one->quota < other->quota;
    if (alarmed != dfg_has_nospace_alarm(cluster, other))
        return alarmed;
    return dfg_member_in_use(one) > dfg_member_in_use(other);
}

static const struct dfg_member *voter_above_limit(const struct dfg_cluster *cluster,
                                                  const struct dfg_sweep_settings *settings,
                                                  bool by_file)
{
    const struct dfg_member *found = NULL;

    DFG_EACH_MEMBER (member, cluster) {
        int64_t size = by_file ? member->seen.db_size : dfg_member_in_use(member);

        if (!member->learner && member->seen.answered && dfg_member_has_quota(member) &&
            size > dfg_room_limit(member, settings) &&
            (!found || explains_better(cluster, member, found)))
            found = member;
    }
    return found;
}

const struct dfg_member *dfg_tightest_voter(const struct dfg_cluster *cluster,
                                            const struct dfg_sweep_settings *settings)
{
    return voter_above_limit(cluster, settings, true);
}

const struct dfg_member *dfg_fullest_voter(const struct dfg_cluster *cluster,
                                           const struct dfg_sweep_settings *settings)
{
    return voter_above_limit(cluster, settings, false);
}
