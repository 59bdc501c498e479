/* Says what is wrong with a voter, and how to reach or repair it. */
#include "report/unhealthy.h"

#include "core/health.h"
#include "report/suggest.h"

static void advise_on_reach(const struct dfg_cluster *cluster, const struct defrag_options *options,
                            const struct dfg_member *member, struct defrag_error *why)
{
    if (member->unseen) {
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

void dfg_explain_unhealthy(const struct dfg_cluster *cluster, const struct defrag_options *options,
                           const struct dfg_member *member, struct defrag_error *why)
{
    const struct dfg_member_status *seen = &member->seen;
    size_t available = dfg_count_available(cluster);
    size_t voters = dfg_cluster_voters(cluster);
    size_t answering = 0;

    DFG_EACH_MEMBER (voter, cluster)
        answering += !voter->learner && voter->seen.health != DEFRAG_UNREACHABLE &&
                     voter->seen.health != DEFRAG_UNSTARTED;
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
