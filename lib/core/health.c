/* Finds the leader, and judges whether the members' health allows a pause. */
#include "core/health.h"

#include "util/text.h"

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

struct dfg_step dfg_check_numbers(const struct dfg_cluster *cluster, int64_t min_available,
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
