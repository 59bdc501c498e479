/* Puts each obstacle into a message, with advice on what to do about it. */
#include "report/obstacles.h"

#include "core/cluster.h"
#include "core/forecast.h"
#include "core/gate.h"
#include "core/versions.h"
#include "options/options.h"
#include "report/suggest.h"

/* Says what is wrong with a voter, and how to reach or repair it. */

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

static void explain_unhealthy(const struct dfg_cluster *cluster,
                              const struct defrag_options *options, const struct dfg_member *member,
                              struct defrag_error *why)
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

struct scene {
    struct defrag_error *why;
    const struct dfg_member *member;
    const struct dfg_cluster *cluster;
    const struct defrag_options *options;
};

#define DEFER(scene, ...) dfg_fail((scene)->why, DEFRAG_EDEFERRED, __VA_ARGS__)

static void suggest(const struct scene *scene, const char *lead_in, const char *command)
{
    dfg_hint(scene->why, "%s", lead_in);
    dfg_suggest(scene->why, scene->options, "%s", command);
}

void dfg_hint_at_learner(struct defrag_error *why, const struct dfg_member *learner)
{
    dfg_hint(why, "Stop the learner and run `etcdutl defrag` on it, or `etcdctl member remove %s`.",
             learner->id_text);
}

void dfg_append_disk_problem(char *out, size_t size, const struct dfg_cluster *cluster)
{
    const struct dfg_disk *disk = &cluster->disk;
    const struct dfg_member *member = dfg_cluster_find(cluster, disk->member);

    if (*disk->problem)
        dfg_append(out, size, "%s", disk->problem);
    else if (disk->cluster != cluster->id)
        dfg_append(out, size, "the folder holds the data of another cluster");
    else if (member)
        dfg_append(out, size, "the folder holds the data of %s, which is not the local member",
                   member->name);
    else
        dfg_append(out, size, "the folder holds the data of a member that has been removed");
}

static void corrupt_alarm(const struct scene *scene)
{
    DEFER(scene, "the CORRUPT alarm is raised for %s, so no member is safe to touch",
          dfg_cluster_corrupt(scene->cluster)->name);
    dfg_hint(scene->why,
             "Replace that member or restore a snapshot, then disarm the alarm yourself.");
}

static void members_changed(const struct scene *scene)
{
    DEFER(scene, "the membership changed during the sweep");
    suggest(scene, "Once things have settled, finish with:", "run");
}

static void our_lock_lost(const struct scene *scene)
{
    DEFER(scene, "we lost the lock%s%s", scene->cluster->lock.present ? " to " : "",
          scene->cluster->lock.holder);
    suggest(scene, "Once things have settled, finish with:", "run");
}

static void file_shrank(const struct scene *scene)
{
    DEFER(scene, "the file of %s shrank while we watched, so another runner is at work",
          scene->member->name);
    suggest(scene, "Once things have settled, finish with:", "run");
}

static void local_and_full(const struct scene *scene)
{
    dfg_fail(scene->why, dfg_cluster_nospace(scene->cluster) ? DEFRAG_ENOSPACE : DEFRAG_EDEFERRED,
             "the cluster is full (NOSPACE), so --local cannot take the lock that keeps the nodes "
             "apart, nor take turns without seeing the size and quota of each peer");
    suggest(scene, "Run this by hand on one node at a time. Each disarms its own alarm:",
            "run --lock=false");
}

static void turn_not_taken(const struct scene *scene)
{
    dfg_fail(
        scene->why, dfg_cluster_nospace(scene->cluster) ? DEFRAG_ENOSPACE : DEFRAG_EDEFERRED,
        "the cluster is full (NOSPACE), so there is no lock and the nodes keep to their order: "
        "%s comes first, and has no room yet",
        scene->member->name);
    dfg_hint(scene->why,
             "Begin on the node of %s, or take all members from here:", scene->member->name);
    dfg_suggest_without(scene->why, scene->options, " --local", "run");
}

static void min_available_too_high(const struct scene *scene)
{
    DEFER(scene, "--min-available is %lld, but each member has only %zu others",
          (long long)scene->options->sweep.min_available, dfg_cluster_voters(scene->cluster) - 1);
    dfg_hint(scene->why, "Lower --min-available, or add members.");
}

static void suggest_min_available(const struct scene *scene)
{
    dfg_hint(scene->why, "To accept that:");
    dfg_suggest(scene->why, scene->options, "run --min-available=%zu",
                dfg_cluster_voters(scene->cluster) - 1);
}

static void no_spare_member(const struct scene *scene)
{
    if (dfg_cluster_voters(scene->cluster) == 1)
        DEFER(
            scene,
            "this cluster has one voting member, so every client stalls while it is defragmented");
    else
        DEFER(scene, "this cluster has two voting members, so one alone is no quorum while the "
                     "other is frozen");
    dfg_hint(scene->why, "A run goes on by itself once a file is above 80%% of its quota.");
    suggest_min_available(scene);
}

static void peers_unknown(const struct scene *scene)
{
    DEFER(scene,
          "--local finds no metrics at this endpoint, so it cannot tell whether the peers are up");
    suggest_min_available(scene);
}

static void version_unsafe(const struct scene *scene)
{
    const struct dfg_member *member = scene->member;
    struct dfg_etcd_version version = dfg_etcd_version_of(member->seen.version);

    DEFER(scene, "%s runs etcd %s, which %s", member->name, member->seen.version, version.bug);
    dfg_hint(scene->why, "Upgrade to %s. Or add --snapshot=DIR to this, which accepts the risk:",
             version.fixed_in);
    dfg_suggest(scene->why, scene->options, "run --allow-unsafe-version");
}

static void past_deadline(const struct scene *scene)
{
    const struct dfg_marker *inflight = &scene->cluster->inflight;
    const struct dfg_member *named = dfg_cluster_find(scene->cluster, inflight->member);

    DEFER(scene, "--deadline (%s) has passed with work left",
          DFG_TIME(scene->options->sweep.deadline));
    if (inflight->present && named)
        dfg_append(scene->why->message, sizeof(scene->why->message),
                   ", while another runner's call to %s may still be on its way", named->name);
    suggest(scene, "Finish with:", "run");
}

static void rule_needs_quota(const struct scene *scene)
{
    DEFER(scene, "the rule needs the quota, which is unknown: %s does not tell it",
          scene->member->name);
    dfg_hint(scene->why, "Give it with --etcd-storage-quota-bytes. etcd's default is 2Gi.");
}

static void rule_divides_by_zero(const struct scene *scene)
{
    dfg_fail(scene->why, DEFRAG_EFAILED, "--defrag-rule divides by zero with the sizes of %s",
             scene->member->name);
}

static void no_room_for_lock(const struct scene *scene)
{
    const struct dfg_member *full = scene->member;

    DEFER(scene,
          "%s is due, but taking the lock could raise NOSPACE: %s is at its quota (%s of %s)",
          dfg_first_with(scene->cluster, DFG_NEEDS_LOCK)->name, full->name,
          DFG_SIZE(full->seen.db_size), DFG_SIZE(full->quota));
    if (full->learner)
        dfg_hint_at_learner(scene->why, full);
    else if (full->record.reason == DFG_NOT_SELECTED)
        dfg_hint(scene->why, "Add --member=%s.", full->id_text);
    else
        dfg_hint(scene->why, "Make room on it first: `status --prefixes` shows what fills it.");
    suggest(scene, "Or, if no other runner is at work, do without the lock:", "run --lock=false");
}

static void wrong_data_dir(const struct scene *scene)
{
    DEFER(scene, "--data-dir cannot be used to check the free disk: ");
    dfg_append_disk_problem(scene->why->message, sizeof(scene->why->message), scene->cluster);
    dfg_hint(
        scene->why,
        "Give the --data-dir of the member on this machine, and run as a user who may read it.");
}

static void short_of_disk(const struct scene *scene)
{
    const struct dfg_disk *disk = &scene->cluster->disk;
    int64_t needed = scene->member->record.forecast.disk_needed;

    DEFER(scene, "the disk of %s has %s free, and a defragmentation needs %s: it is %s short",
          disk->member ? scene->member->name : "this machine's member", DFG_SIZE(disk->free),
          DFG_SIZE(needed), DFG_SIZE(needed - disk->free));
    if (disk->leftovers)
        dfg_hint(scene->why, "Removing member/snap/db.tmp.* from its data folder frees %s.",
                 DFG_SIZE(disk->leftover_bytes));
    suggest(scene, "Make room on that disk, then:", "run");
}

static void on_hold(const struct scene *scene)
{
    DEFER(scene, "the cluster is on %s", scene->cluster->lock.holder);
    if (scene->cluster->lock.lease && scene->cluster->lock.hold_measured)
        dfg_append(scene->why->message, sizeof(scene->why->message), "; its lease has %s left",
                   DFG_TIME((scene->cluster->lock.hold_until - scene->cluster->date) * DFG_SECOND));
    suggest(scene, "No runner touches it until then. To end the hold now:", "hold --release");
}

static void over_max_pause(const struct scene *scene)
{
    const struct dfg_forecast *forecast = &scene->member->record.forecast;

    DEFER(scene, "%s would be frozen for about %s, going by %s, and --max-pause is %s%s",
          scene->member->name, DFG_TIME(forecast->pause_ms), dfg_basis_words(forecast->basis),
          DFG_TIME(dfg_pause_limit(scene->cluster, &scene->options->sweep)),
          scene->options->sweep.max_pause != DFG_UNKNOWN ? ""
          : scene->cluster->fatal_pause ? " by default, to stay within its liveness probe"
                                        : " by default, since its node would soon turn Unknown");
    dfg_hint(scene->why, "Shrink the live data first, or accept that pause at a quiet time:");
    dfg_suggest(scene->why, scene->options, "run --max-pause=%llds",
                (long long)(forecast->high_ms / DFG_SECOND + 1));
}

static void leader_returns(const struct scene *scene)
{
    dfg_fail(scene->why, DEFRAG_EFAILED, "%s is the leader again after %d handovers",
             scene->member->name, DFG_MAX_HANDOVERS);
    dfg_hint(scene->why, "Find out what keeps moving the leadership, then try again.");
}

static void drained_out_of_scope(const struct scene *scene)
{
    DEFER(scene, "%s may still be drained, and this run may not touch it", scene->member->name);
    dfg_hint(scene->why, "The next run with these hooks that includes %s puts it back.",
             scene->member->name);
}

static void drains_fail(const struct scene *scene)
{
    DEFER(scene, "the cluster failed its checks after each of %d calls of the hook before a member",
          DFG_MAX_DRAINS);
    dfg_hint(scene->why, "Make sure that the hook does not cut this runner off from %s.",
             scene->member->name);
}

static void events_unknown(const struct scene *scene)
{
    dfg_fail(scene->why, DEFRAG_ENOSPACE,
             "the cluster is read-only (NOSPACE), and without a pass over its pages we cannot tell "
             "which keys are Events, so nothing was deleted or compacted");
    suggest(scene, "The warning above says why the pass failed. Mend that, then:", "run");
}

static void locked_out(const struct scene *scene)
{
    DEFER(scene, "another runner holds the lock: %s", scene->cluster->lock.holder);
    if (scene->cluster->lock.lease)
        dfg_hint(scene->why, "Let it finish. If it has died, its lock lapses within 60s.");
    else
        dfg_hint(scene->why, "This lock never lapses. If it is stale: etcdctl del " DFG_LOCK_KEY);
}

static void call_in_flight(const struct scene *scene)
{
    const struct dfg_member *member = scene->member;

    DEFER(scene, "a defragmentation of %s may still be in flight, started by %s",
          member ? member->name : "some member", scene->cluster->inflight.holder);
    if (member && member->unseen)
        dfg_hint(scene->why, "The next run on the node of %s settles that.", member->name);
    else
        dfg_hint(scene->why, "Try again once it is healthy. A running backup can hold it frozen.");
}

static void voter_unhealthy(const struct scene *scene)
{
    explain_unhealthy(scene->cluster, scene->options, scene->member, scene->why);
}

static void too_few_healthy(const struct scene *scene)
{
    voter_unhealthy(scene);
    dfg_append(scene->why->message, sizeof(scene->why->message),
               "; that leaves %zu healthy beside the one to freeze, and --min-available is %lld",
               dfg_count_available(scene->cluster) - 1,
               (long long)scene->options->sweep.min_available);
}

static void target_unhealthy(const struct scene *scene)
{
    const struct dfg_member *member = scene->member;

    DEFER(scene, "%s is %s: %s", member->name, dfg_health_name(member->seen.health),
          member->seen.problem);
    dfg_hint(scene->why, "Try again once it is healthy.");
}

static void unhealthy_after_pause(const struct scene *scene)
{
    const struct dfg_member *member = scene->member;

    DEFER(scene, "%s is %s after its defragmentation: %s", member->name,
          dfg_health_name(member->seen.health), member->seen.problem);
}

static void sending_snapshot(const struct scene *scene)
{
    DEFER(scene, "%s is sending a snapshot, as for a backup, and would stay frozen until that ends",
          scene->member->name);
    suggest(scene, "Let the backup finish, or end it if it has stalled. Then:", "run");
}

static void no_successor(const struct scene *scene)
{
    DEFER(scene, "no healthy member could take over from the leader, %s", scene->member->name);
}

void dfg_explain_obstacle(struct defrag_error *why, struct dfg_step step,
                          const struct dfg_cluster *cluster, const struct defrag_options *options)
{
    static void (*const explain[])(const struct scene *) = {
#define ROW(name, kind, reason, words) [name] = (words),
        DFG_OBSTACLES(ROW)
#undef ROW
    };

    explain[step.obstacle](&(struct scene){ why, step.member, cluster, options });
}
