/* Sums up a cluster in one row of a fleet's status, and decides which of two rows is worse. */
#include "core/fleet_row.h"

#include "core/assess.h"
#include "core/diagnosis.h"
#include "core/findings.h"
#include "core/forecast.h"

#include <string.h>

/* A cluster that is expected to reach its quota within this many seconds needs room now. */
#define FULL_SOON (INT64_C(3) * 24 * 60 * 60)

static double quota_share(int64_t size, int64_t quota)
{
    return quota > 0 && quota != DEFRAG_NO_QUOTA ? (double)size / (double)quota : -1;
}

static void add_sizes(struct defrag_cluster *row, const struct dfg_member *member)
{
    double share = quota_share(member->seen.db_size, member->quota);
    double highest = quota_share(row->size, row->quota);

    if (share > highest || (share == highest && member->seen.db_size > row->size)) {
        row->size = member->seen.db_size;
        row->quota = member->quota;
    }
    if (member->seen.in_use == DFG_UNKNOWN)
        return;

    int64_t so_far = row->reclaimable == DFG_UNKNOWN ? 0 : row->reclaimable;
    int64_t unused = member->seen.db_size - member->seen.in_use;
    if (__builtin_add_overflow(so_far, unused > 0 ? unused : 0, &row->reclaimable))
        row->reclaimable = INT64_MAX;
}

static enum defrag_cluster_state state_of(const struct dfg_cluster *cluster, enum defrag_code code,
                                          enum dfg_reason reason)
{
    if (reason == DFG_OUT_OF_FILES)
        return DEFRAG_CLUSTER_NOT_PROBED;
    if (dfg_cluster_nospace(cluster))
        return DEFRAG_CLUSTER_READ_ONLY;
    if (code == DEFRAG_OK)
        return DEFRAG_CLUSTER_HEALTHY;
    return code == DEFRAG_EDEFERRED && cluster->count > 0 ? DEFRAG_CLUSTER_UNHEALTHY
                                                          : DEFRAG_CLUSTER_UNREACHABLE;
}

static bool has_due_member(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster)
        if (dfg_member_is_due(member))
            return true;
    return false;
}

static enum defrag_next next_when_healthy(const struct dfg_cluster *cluster)
{
    struct dfg_quota_finding pressure = dfg_find_quota_pressure(cluster);

    if (has_due_member(cluster))
        return DEFRAG_NEXT_RUN;
    if (pressure.kind == DFG_QUOTA_FINE)
        return DEFRAG_NEXT_NOTHING;
    return pressure.kind == DFG_QUOTA_RECLAIMABLE && !pressure.member->learner
               ? DEFRAG_NEXT_RUN_ALL
               : DEFRAG_NEXT_MAKE_ROOM;
}

/* A runner that holds the lock has yet to call its hook. A hold is no runner. */
static bool is_left_drained(const struct dfg_cluster *cluster)
{
    return cluster->drained.present && (!cluster->lock.present || cluster->lock.hold_until);
}

static enum defrag_next next_step(const struct dfg_cluster *cluster, enum dfg_reason reason,
                                  const struct dfg_sweep_settings *settings)
{
    switch (reason) {
    case DFG_ACCESS_DENIED:
    case DFG_INVALID_INPUT:
        return DEFRAG_NEXT_FIX_ACCESS;
    case DFG_HELD:
        return DEFRAG_NEXT_HELD;
    case DFG_QUEUED:
    case DFG_SNAPSHOT_RUNNING:
    case DFG_COMPACTION_RUNNING:
        return DEFRAG_NEXT_WAIT;
    case DFG_STILL_NOSPACE:
        if (dfg_fullest_voter(cluster, settings))
            return DEFRAG_NEXT_MAKE_ROOM;
        /* A member whose quota or size is unknown may be what keeps the alarm on. */
        DFG_EACH_MEMBER (member, cluster)
            if (!member->seen.answered || member->quota == DFG_UNKNOWN)
                return DEFRAG_NEXT_INVESTIGATE;
        return DEFRAG_NEXT_RUN;
    case DFG_HEALTHY_CLUSTER:
        if (is_left_drained(cluster))
            return DEFRAG_NEXT_PUT_BACK;
        if (cluster->lock.hold_until)
            return DEFRAG_NEXT_HELD;
        return cluster->lock.present ? DEFRAG_NEXT_WAIT : next_when_healthy(cluster);
    default:
        return DEFRAG_NEXT_INVESTIGATE;
    }
}

struct defrag_cluster dfg_fleet_row(const struct dfg_cluster *cluster, enum defrag_code code,
                                    enum dfg_reason reason,
                                    const struct dfg_sweep_settings *settings, int64_t now)
{
    struct defrag_cluster row = {
        .state = state_of(cluster, code, reason),
        .next = next_step(cluster, reason, settings),
        .corrupt = dfg_cluster_corrupt(cluster) != NULL,
        .near_quota = dfg_find_quota_pressure(cluster).kind != DFG_QUOTA_FINE,
        .members = cluster->count,
        .size = DFG_UNKNOWN,
        .quota = DFG_UNKNOWN,
        .reclaimable = DFG_UNKNOWN,
        .last_sweep_at =
            cluster->last_sweep.present ? cluster->last_sweep.finished_at : DFG_UNKNOWN,
        .quota_expected_at = dfg_forecast_quota(cluster, now),
        .left_drained = is_left_drained(cluster),
    };

    DFG_EACH_MEMBER (member, cluster) {
        row.healthy_members += member->seen.health == DEFRAG_HEALTHY;
        if (member->seen.answered)
            add_sizes(&row, member);
    }
    if (row.next == DEFRAG_NEXT_NOTHING && row.quota_expected_at != DFG_UNKNOWN &&
        row.quota_expected_at - now < FULL_SOON)
        row.next = DEFRAG_NEXT_MAKE_ROOM;
    return row;
}

static int severity(const struct defrag_cluster *row)
{
    if (row->state == DEFRAG_CLUSTER_READ_ONLY)
        return 7;
    if (row->corrupt)
        return 6;
    if (row->state == DEFRAG_CLUSTER_UNREACHABLE || row->state == DEFRAG_CLUSTER_NOT_PROBED)
        return 5;
    if (row->state == DEFRAG_CLUSTER_UNHEALTHY)
        return 4;
    if (row->near_quota)
        return 3;
    if (row->left_drained)
        return 2;
    return row->next != DEFRAG_NEXT_NOTHING;
}

int dfg_fleet_row_compare(const struct defrag_cluster *one, const struct defrag_cluster *other)
{
    double share = quota_share(one->size, one->quota);
    double other_share = quota_share(other->size, other->quota);
    int by_namespace = strcmp(one->namespace_name, other->namespace_name);

    if (severity(one) != severity(other))
        return severity(other) - severity(one);
    if (share != other_share)
        return share > other_share ? -1 : 1;
    return by_namespace ? by_namespace : strcmp(one->name, other->name);
}
