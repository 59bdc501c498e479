#include "core/health.h"

static size_t followers_of(const struct dfg_cluster *cluster, uint64_t leader)
{
    size_t count = 0;

    DFG_EACH_MEMBER (member, cluster)
        count += !member->learner && member->seen.answered && member->seen.leader == leader;
    return count;
}

static void check_allegiance(const struct dfg_cluster *cluster, struct dfg_member_status *seen)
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
        check_allegiance(cluster, &member->seen);
    }
}

enum dfg_reason dfg_check_alarms(const struct dfg_cluster *cluster, struct defrag_error *why)
{
    const struct dfg_alarm *alarm = dfg_cluster_corrupt(cluster);

    if (!alarm)
        return DFG_NO_REASON;
    dfg_fail(why, DEFRAG_EDEFERRED,
             "the CORRUPT alarm is raised for %s, so no member is safe to touch", alarm->name);
    dfg_hint(why, "Replace that member or restore a snapshot, then disarm the alarm yourself.");
    return DFG_CORRUPT;
}

static bool is_available(const struct dfg_member *member)
{
    return member->seen.health >= DEFRAG_CONNECTED;
}

size_t dfg_count_available(const struct dfg_cluster *cluster)
{
    size_t count = 0;

    DFG_EACH_MEMBER (member, cluster)
        count += !member->learner && is_available(member);
    return count;
}

/* The voter that best explains the trouble: a frozen one, or else the worst off. */
static const struct dfg_member *worst_voter(const struct dfg_cluster *cluster)
{
    const struct dfg_member *worst = NULL;

    DFG_EACH_MEMBER (member, cluster) {
        if (member->learner || is_available(member) || (member->remote && cluster->peers_unknown))
            continue;
        if (member->seen.health == DEFRAG_FROZEN)
            return member;
        if (!worst || (worst->remote && !member->remote) ||
            (worst->remote == member->remote && member->seen.health < worst->seen.health))
            worst = member;
    }
    return worst;
}

static void advise_on_reach(const struct dfg_cluster *cluster, const struct defrag_options *options,
                            const struct dfg_member *member, struct defrag_error *why)
{
    if (member->remote) {
        dfg_hint(why, "Bring %s back, then try again.", member->name);
    } else if (cluster->loopback_only && !options->sweep.local) {
        dfg_hint(why,
                 "Every member advertises the same loopback URL. Run this on each node in turn:");
        dfg_suggest(why, options, "run --local");
    } else {
        dfg_hint(why,
                 "If only this machine cannot reach it, forward one port for each member, as in");
        dfg_hint(why,
                 "`kubectl port-forward POD 23791:2379`, and list every such port in --endpoints.");
        dfg_hint(why, "If %s is down, bring it back, then try again.", member->name);
    }
}

static void explain(const struct dfg_cluster *cluster, const struct defrag_options *options,
                    const struct dfg_member *member, struct defrag_error *why)
{
    const struct dfg_member_status *seen = &member->seen;
    size_t available = dfg_count_available(cluster);
    size_t voters = dfg_cluster_voters(cluster);
    size_t answering = 0;

    DFG_EACH_MEMBER (voter, cluster)
        answering += !voter->learner && voter->seen.health >= DEFRAG_FROZEN;
    dfg_fail(why, DEFRAG_EDEFERRED, "%s is %s: %s", member->name, dfg_health_name(seen->health),
             seen->problem);
    if (available == 0 && answering <= voters / 2 && voters > 1)
        dfg_fail(why, DEFRAG_EDEFERRED, "only %zu of %zu voters answer, which is no quorum; %s",
                 answering, voters, why->message);
    if (seen->health == DEFRAG_FROZEN) {
        dfg_hint(why,
                 "Let that end, then try again. A running backup can hold a defragmentation open.");
        return;
    }
    if (seen->remedy)
        dfg_hint(why, "%s", seen->remedy);
    else if (seen->health == DEFRAG_UNREACHABLE)
        advise_on_reach(cluster, options, member, why);
    else if (seen->health == DEFRAG_UNSTARTED)
        dfg_hint(why, "Start it, or take it out with: etcdctl member remove %s", member->id_text);
    else
        dfg_hint(why, "Look into the log of %s, and try again once it has caught up.",
                 member->name);
    if (options->sweep.min_available == DFG_UNKNOWN && available > voters / 2)
        dfg_hint(why,
                 "Or add --min-available=%zu: only %zu of %zu members would then serve clients "
                 "during a pause.",
                 available - 1, available - 1, voters);
}

enum dfg_reason dfg_check_health(const struct dfg_cluster *cluster,
                                 const struct defrag_options *options, struct defrag_error *why)
{
    const struct dfg_member *worst = worst_voter(cluster);
    size_t available = dfg_count_available(cluster);
    bool anyone_healthy = false;

    if (!worst)
        return DFG_NO_REASON;
    DFG_EACH_MEMBER (member, cluster)
        anyone_healthy |= !member->learner && member->seen.health == DEFRAG_HEALTHY;

    bool excusable =
        options->sweep.min_available != DFG_UNKNOWN && worst->seen.health != DEFRAG_FROZEN;
    if (excusable && anyone_healthy && (int64_t)available > options->sweep.min_available)
        return DFG_NO_REASON;
    explain(cluster, options, worst, why);
    if (excusable && anyone_healthy)
        dfg_append(
            why->message, sizeof(why->message),
            "; that leaves %zu healthy beside the one to freeze, and --min-available is %lld",
            available - 1, (long long)options->sweep.min_available);
    return DFG_CLUSTER_NOT_HEALTHY;
}

static enum dfg_reason accept_with(size_t others, enum dfg_reason reason,
                                   const struct defrag_options *options, struct defrag_error *why)
{
    dfg_hint(why, "To accept that:");
    dfg_suggest(why, options, "run --min-available=%zu", others);
    return reason;
}

enum dfg_reason dfg_check_numbers(const struct dfg_cluster *cluster,
                                  const struct defrag_options *options, struct defrag_error *why)
{
    size_t voters = dfg_cluster_voters(cluster);
    size_t others = voters > 0 ? voters - 1 : 0;

    if (options->sweep.min_available > (int64_t)others) {
        dfg_fail(why, DEFRAG_EDEFERRED,
                 "--min-available is %lld, but each member has only %zu others",
                 (long long)options->sweep.min_available, others);
        dfg_hint(why, "Lower --min-available, or add members.");
        return DFG_TOO_FEW_MEMBERS;
    }
    if (options->sweep.min_available != DFG_UNKNOWN)
        return DFG_NO_REASON;
    if (others <= voters / 2) {
        dfg_fail(why, DEFRAG_EDEFERRED, "%s",
                 voters == 1 ? "this cluster has one voting member, so every client stalls while "
                               "it is defragmented"
                             : "this cluster has two voting members, so one alone is no quorum "
                               "while the other is frozen");
        return accept_with(others, DFG_TOO_FEW_MEMBERS, options, why);
    }
    if (cluster->peers_unknown) {
        dfg_fail(why, DEFRAG_EDEFERRED,
                 "--local finds no metrics at this endpoint, so it cannot tell whether the peers "
                 "are up");
        return accept_with(others, DFG_CLUSTER_NOT_HEALTHY, options, why);
    }
    return DFG_NO_REASON;
}
