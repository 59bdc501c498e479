/* The verdict of status. */
#include "report/verdict.h"

#include "report/nospace.h"
#include "report/obstacles.h"

static void advise_on_nospace(struct dfg_advice *advice, const struct dfg_dry_run *dry_run)
{
    const struct dfg_sweep_settings *settings = &advice->options->sweep;
    const struct defrag_report *report = advice->report;
    struct dfg_remedy remedy = dfg_remedy_of(advice);
    const struct dfg_member *member = dfg_tightest_voter(advice->cluster, settings);
    bool handed_on =
        dry_run->progress.disarmed || !dfg_first_without_room(&dry_run->cluster, settings);

    advice->report->reason = DFG_STILL_NOSPACE;
    if (member && remedy.filling != DFG_FREE_PAGES) {
        dfg_explain_nospace(advice, advice->cluster);
    } else if (!handed_on) {
        dfg_explain_nospace(advice, &dry_run->cluster);
    } else if (!member) {
        dfg_fail(advice->why, DEFRAG_ENOSPACE,
                 "the cluster is read-only (NOSPACE), though there is room: the alarm only needs "
                 "disarming");
        dfg_hint(advice->why, "This does it:");
        dfg_suggest_run(advice, settings->auto_disalarm ? "" : " --auto-disalarm");
    } else {
        dfg_fail(advice->why, DEFRAG_ENOSPACE,
                 "the cluster is read-only (NOSPACE), and a defragmentation will make room: it "
                 "leaves %s%s of the %s quota",
                 report->has_contents ? "" : "about ", DFG_SIZE(remedy.size),
                 DFG_SIZE(member->quota));
        dfg_suggest_remedy(advice, remedy);
        if (report->has_contents &&
            remedy.size - report->contents.after.compaction > member->quota / 10)
            dfg_hint(advice->why,
                     "With --compaction, which discards the old revisions, it leaves %s.",
                     DFG_SIZE(report->contents.after.compaction));
    }
}

static void explain_other_runner(struct dfg_advice *advice, enum dfg_runner_finding finding)
{
    switch (finding) {
    case DFG_NO_RUNNER:
        break;
    case DFG_HOLD_IN_PLACE:
        dfg_say_more(advice, "; the cluster is on hold, so no run starts");
        break;
    case DFG_RUNNER_HOLDS_LOCK:
        dfg_say_more(advice, "; another runner holds the lock, so a sweep may be under way");
        break;
    case DFG_INFLIGHT_LEFT_OVER:
        dfg_say_more(advice, "; the in-flight mark was left by a run that did not finish, and the "
                             "next run clears it");
        break;
    case DFG_INFLIGHT_UNSETTLED:
        dfg_say_more(
            advice,
            "; a defragmentation may still be in flight on a member that we cannot see from here");
        break;
    }
}

static bool has_failing_learner(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster)
        if (dfg_is_failing_learner(member))
            return true;
    return false;
}

static void advise_on_work(struct dfg_advice *advice, const struct dfg_dry_run *dry_run,
                           struct dfg_quota_finding pressure)
{
    int64_t reclaimable = 0;

    dfg_cluster_reclaimed(&reclaimable, &dry_run->cluster);
    dfg_say_more(advice, ", with %s to reclaim on %s", DFG_SIZE(reclaimable),
                 dfg_members_words((size_t)dry_run->progress.touched).text);
    if (pressure.kind != DFG_QUOTA_FINE)
        dfg_say_more(advice, "; %s is at %d%% of its quota", pressure.member->name,
                     pressure.percent);
    dfg_hint_at_cost(advice);
    dfg_suggest_run(advice, "");
}

static void explain_learner(struct dfg_advice *advice, struct dfg_quota_finding pressure)
{
    const struct dfg_member *learner = dfg_find_fragmented_learner(advice->cluster);

    if (!learner || learner == pressure.member)
        return;
    dfg_say_more(advice, "; %s keeps its %s of free space, as etcd does not defragment a learner",
                 learner->name, DFG_SIZE(learner->seen.db_size - dfg_member_in_use(learner)));
    dfg_hint(advice->why, "Once %s is promoted, a run takes it too.", learner->name);
}

static void advise_when_healthy(struct dfg_advice *advice, const struct dfg_dry_run *dry_run)
{
    struct dfg_quota_finding pressure = dfg_find_quota_pressure(advice->cluster);
    const char *health =
        has_failing_learner(advice->cluster) ? "the voters are healthy" : "healthy";
    char lead_in[32];

    advice->report->reason = DFG_HEALTHY_CLUSTER;
    dfg_say(advice, "%s", health);
    if (dry_run->progress.touched > 0) {
        advise_on_work(advice, dry_run, pressure);
    } else if (pressure.kind != DFG_QUOTA_FINE) {
        dfg_advise_on_quota(advice, pressure);
    } else {
        dfg_format(lead_in, sizeof(lead_in), "%s; ", health);
        dfg_say_nothing_is_due(advice, lead_in);
    }
    explain_learner(advice, pressure);
    explain_other_runner(advice, dfg_find_other_runner(advice->cluster));
}

void dfg_conclude_unhealthy(struct dfg_advice *advice, struct dfg_step blocked)
{
    dfg_explain_obstacle(advice->why, blocked, advice->cluster, advice->options);
    advice->report->reason = blocked.reason;
    if (dfg_cluster_nospace(advice->cluster)) {
        dfg_say_more(advice, "; the cluster is also read-only (NOSPACE)");
        advice->why->code = DEFRAG_ENOSPACE;
    }
}

void dfg_conclude_status(struct dfg_advice *advice, const struct dfg_dry_run *dry_run)
{
    bool nospace = dfg_cluster_nospace(advice->cluster);

    if (dry_run->last.obstacle) {
        dfg_explain_obstacle(advice->why, dry_run->last, &dry_run->cluster, advice->options);
        advice->report->reason = dry_run->last.reason;
        advice->why->code = nospace ? DEFRAG_ENOSPACE : DEFRAG_OK;
        if (nospace)
            dfg_say_more(advice, "; the cluster is read-only (NOSPACE)");
    } else if (nospace) {
        advise_on_nospace(advice, dry_run);
    } else {
        advise_when_healthy(advice, dry_run);
    }
}
