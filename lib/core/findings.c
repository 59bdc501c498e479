/* Findings about a writable cluster, as data. lib/report puts them into words. */
#include "core/findings.h"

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
