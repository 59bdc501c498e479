/* The gate: the safety checks, each of which finds one kind of obstacle to a sweep. */
#include "core/gate.h"

#include "core/cluster.h"
#include "core/findings.h"
#include "core/versions.h"
#include "util/text.h"

/* Finds the leader, and judges whether the members' health allows a pause. */

static size_t followers_of(const struct dfg_cluster *cluster, uint64_t leader)
{
    size_t count = 0;

    DFG_EACH_MEMBER (member, cluster)
        count += !member->learner && member->seen.answered && member->seen.leader == leader;
    return count;
}

static void check_leader(const struct dfg_cluster *cluster, struct dfg_member_status *seen)
{
    const struct dfg_member *named = dfg_cluster_find(cluster, seen->leader);

    if (!seen->answered || seen->health == DEFRAG_FAULTY || seen->health == DEFRAG_FROZEN)
        return;
    if (named && named->id == cluster->leader)
        return;
    seen->health = DEFRAG_LEADERLESS;
    if (named)
        dfg_format(seen->problem, sizeof(seen->problem),
                   "it takes %s for the leader, unlike others", named->name);
    else
        dfg_format(seen->problem, sizeof(seen->problem), "it knows of no leader");
}

static void check_corruption(const struct dfg_cluster *cluster, struct dfg_member *member)
{
    for (size_t i = 0; i < cluster->alarm_count; i++) {
        if (cluster->alarms[i].corrupt && cluster->alarms[i].member == member->id &&
            member->seen.answered) {
            member->seen.health = DEFRAG_FAULTY;
            dfg_format(member->seen.problem, sizeof(member->seen.problem),
                       "its data differs from its peers'");
        }
    }
}

void dfg_health_settle(struct dfg_cluster *cluster)
{
    size_t most = 0;

    cluster->leader = 0;
    cluster->revision = 0;
    DFG_EACH_MEMBER (member, cluster) {
        size_t followers = followers_of(cluster, member->id);

        if (followers > most) {
            most = followers;
            cluster->leader = member->id;
        }
        if (member->seen.revision > cluster->revision)
            cluster->revision = member->seen.revision;
    }
    DFG_EACH_MEMBER (member, cluster) {
        check_corruption(cluster, member);
        check_leader(cluster, &member->seen);
    }
}

struct dfg_step dfg_check_alarms(const struct dfg_cluster *cluster)
{
    return dfg_blocked_by(dfg_cluster_corrupt(cluster) ? DFG_CORRUPT_ALARM : DFG_NO_OBSTACLE, NULL);
}

bool dfg_is_available(const struct dfg_member *member)
{
    return member->seen.health == DEFRAG_HEALTHY || member->seen.health == DEFRAG_CONNECTED;
}

size_t dfg_count_available(const struct dfg_cluster *cluster)
{
    size_t count = 0;

    DFG_EACH_MEMBER (member, cluster)
        count += !member->learner && dfg_is_available(member);
    return count;
}

static int severity(const struct dfg_member *member)
{
    static const int severities[] = {
        [DEFRAG_UNREACHABLE] = 5, [DEFRAG_UNSTARTED] = 4, [DEFRAG_LEADERLESS] = 3,
        [DEFRAG_LAGGING] = 2,     [DEFRAG_FAULTY] = 1,    [DEFRAG_HEALTHY] = 0
    };

    return severities[member->seen.health];
}

/* The voter that best explains the trouble: a frozen one, or else the least healthy. */
static const struct dfg_member *worst_voter(const struct dfg_cluster *cluster)
{
    const struct dfg_member *worst = NULL;

    DFG_EACH_MEMBER (member, cluster) {
        if (member->learner || dfg_is_available(member) ||
            (member->unseen && cluster->peers_unknown))
            continue;
        if (member->seen.health == DEFRAG_FROZEN)
            return member;
        if (!worst || (worst->unseen && !member->unseen) ||
            (worst->unseen == member->unseen && severity(member) > severity(worst)))
            worst = member;
    }
    return worst;
}

struct dfg_step dfg_check_health(const struct dfg_cluster *cluster, int64_t min_available)
{
    const struct dfg_member *worst = worst_voter(cluster);
    bool anyone_healthy = false;

    if (!worst)
        return dfg_blocked_by(DFG_NO_OBSTACLE, NULL);
    DFG_EACH_MEMBER (member, cluster)
        anyone_healthy |= !member->learner && member->seen.health == DEFRAG_HEALTHY;
    if (min_available == DFG_UNKNOWN || worst->seen.health == DEFRAG_FROZEN || !anyone_healthy)
        return dfg_blocked_by(DFG_VOTER_UNHEALTHY, worst);
    if ((int64_t)dfg_count_available(cluster) <= min_available)
        return dfg_blocked_by(DFG_TOO_FEW_HEALTHY, worst);
    return dfg_blocked_by(DFG_NO_OBSTACLE, NULL);
}

/* Whether the cluster could spare a member even if all were healthy. One that is too small ever to
 * do so goes on if that is urgent. */
static struct dfg_step check_numbers(const struct dfg_cluster *cluster, int64_t min_available,
                                     bool urgent)
{
    size_t voters = dfg_cluster_voters(cluster);
    size_t others = voters > 0 ? voters - 1 : 0;

    if (min_available != DFG_UNKNOWN)
        return dfg_blocked_by(
            min_available > (int64_t)others ? DFG_MIN_AVAILABLE_TOO_HIGH : DFG_NO_OBSTACLE, NULL);
    if (others <= voters / 2 && !urgent)
        return dfg_blocked_by(DFG_NO_SPARE_MEMBER, NULL);
    return dfg_blocked_by(cluster->peers_unknown ? DFG_PEERS_UNKNOWN : DFG_NO_OBSTACLE, NULL);
}

/* The safety checks. Each finds one kind of obstacle to a sweep. */

const struct dfg_member *dfg_first_with(const struct dfg_cluster *cluster, enum dfg_reason reason)
{
    DFG_EACH_MEMBER (member, cluster)
        if (member->record.reason == reason)
            return member;
    return NULL;
}

static const struct dfg_member *first_at_quota(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster)
        if (dfg_member_at_quota(member))
            return member;
    return NULL;
}

struct dfg_step dfg_check_rule_applies(const struct dfg_situation *now)
{
    const struct dfg_member *unknown = dfg_first_with(now->cluster, DFG_QUOTA_UNKNOWN);
    const struct dfg_member *failed = dfg_first_with(now->cluster, DFG_RULE_FAILED);

    if (now->next || dfg_cluster_full(now->cluster))
        return DFG_UNDECIDED;
    if (unknown)
        return dfg_blocked_by(DFG_RULE_NEEDS_QUOTA, unknown);
    return failed ? dfg_blocked_by(DFG_RULE_DIVIDES_BY_ZERO, failed) : DFG_UNDECIDED;
}

/* Not under NOSPACE, where the verdict is about the alarm instead. */
struct dfg_step dfg_check_room_for_lock(const struct dfg_situation *now)
{
    const struct dfg_member *full = first_at_quota(now->cluster);

    if (now->next || !dfg_first_with(now->cluster, DFG_NEEDS_LOCK) || !full ||
        dfg_cluster_nospace(now->cluster))
        return DFG_UNDECIDED;
    return dfg_blocked_by(DFG_NO_ROOM_FOR_LOCK, full);
}

struct dfg_step dfg_check_undisturbed(const struct dfg_situation *now)
{
    const struct dfg_member *shrunk = dfg_cluster_find(now->cluster, now->progress->shrunk);

    if (now->cluster->membership_changed)
        return dfg_blocked_by(DFG_MEMBERS_CHANGED, NULL);
    if (now->progress->lock_lost)
        return dfg_blocked_by(DFG_OUR_LOCK_LOST, NULL);
    return shrunk ? dfg_blocked_by(DFG_FILE_SHRANK, shrunk) : DFG_UNDECIDED;
}

/* A compaction is refused too, so that no history is lost for a sweep that cannot follow it. */
struct dfg_step dfg_check_versions(const struct dfg_situation *now)
{
    DFG_EACH_MEMBER (member, now->cluster) {
        bool affected = member->seen.answered && (now->to_compact || dfg_member_is_due(member));

        if (affected && dfg_etcd_version_of(member->seen.version).unsafe &&
            !now->settings->allow_unsafe_version)
            return dfg_blocked_by(DFG_VERSION_UNSAFE, member);
    }
    return DFG_UNDECIDED;
}

struct dfg_step dfg_check_spare_member(const struct dfg_situation *now)
{
    if (!now->next && !now->to_compact)
        return DFG_UNDECIDED;
    /* It stays urgent for the second of two members, once the first has been relieved. */
    bool urgent = dfg_cluster_full(now->cluster) || dfg_find_quota_pressure(now->cluster).member ||
                  now->progress->touched > 0;
    DFG_EACH_MEMBER (member, now->cluster)
        urgent |= dfg_is_above_guard(member, member->seen.db_size, now->settings);
    return check_numbers(now->cluster, now->settings->min_available, urgent);
}

bool dfg_is_locked_out(const struct dfg_situation *now)
{
    const struct dfg_marker *lock = &now->cluster->lock;

    return lock->present && (!lock->lease || lock->lease != now->progress->lease);
}

struct dfg_step dfg_check_lock(const struct dfg_situation *now)
{
    if (now->cluster->lock.hold_until)
        return dfg_blocked_by(DFG_ON_HOLD, NULL);
    return dfg_is_locked_out(now) ? dfg_blocked_by(DFG_LOCKED_OUT, NULL) : DFG_UNDECIDED;
}

struct dfg_step dfg_check_inflight(const struct dfg_situation *now)
{
    const struct dfg_marker *inflight = &now->cluster->inflight;

    if (!inflight->present)
        return DFG_UNDECIDED;
    return dfg_blocked_by(DFG_CALL_IN_FLIGHT, dfg_cluster_find(now->cluster, inflight->member));
}

struct dfg_step dfg_check_gate(const struct dfg_situation *now)
{
    return dfg_check_health(now->cluster, now->settings->min_available);
}

/* With --min-available, the gate can pass while the member named by --member or --local is down. */
struct dfg_step dfg_check_target_health(const struct dfg_situation *now)
{
    DFG_EACH_MEMBER (member, now->cluster)
        if (member->record.outcome == DEFRAG_PENDING && member->record.reason == DFG_UNHEALTHY)
            return dfg_blocked_by(DFG_TARGET_UNHEALTHY, member);
    return DFG_UNDECIDED;
}

/* Any member that is due counts, so that a sweep does not begin and then stop halfway. */
struct dfg_step dfg_check_backups(const struct dfg_situation *now)
{
    DFG_EACH_MEMBER (member, now->cluster)
        if (dfg_member_is_due(member) && member->seen.sending_snapshot)
            return dfg_blocked_by(DFG_SENDING_SNAPSHOT, member);
    return DFG_UNDECIDED;
}

bool dfg_is_too_late(const struct dfg_situation *now)
{
    return now->progress->elapsed_ms >= now->settings->deadline;
}

struct dfg_step dfg_check_deadline(const struct dfg_situation *now)
{
    if (dfg_is_too_late(now) && (now->next || now->to_compact))
        return dfg_blocked_by(DFG_PAST_DEADLINE, NULL);
    return DFG_UNDECIDED;
}

struct dfg_step dfg_check_max_pause(const struct dfg_situation *now)
{
    if (now->next->record.forecast.pause_ms > dfg_pause_limit(now->cluster, now->settings))
        return dfg_blocked_by(DFG_OVER_MAX_PAUSE, now->next);
    return DFG_UNDECIDED;
}

/* A preset's folder is only a guess, so a problem with that one is a warning. */
struct dfg_step dfg_check_data_dir(const struct dfg_situation *now)
{
    if (now->settings->data_dir && (now->next || now->to_compact) &&
        !dfg_disk_is_checked(now->cluster))
        return dfg_blocked_by(DFG_WRONG_DATA_DIR, NULL);
    return DFG_UNDECIDED;
}

/* Before the first member, whichever that is, so that a sweep does not stop halfway. */
struct dfg_step dfg_check_disk(const struct dfg_situation *now)
{
    const struct dfg_member *member = dfg_short_of_disk(now->cluster);

    return member ? dfg_blocked_by(DFG_SHORT_OF_DISK, member) : DFG_UNDECIDED;
}
