/* The last words of status, plan, run and hold. */
#include "report/verdict.h"

#include "core/assess.h"
#include "report/nospace.h"
#include "report/obstacles.h"
#include "report/suggest.h"

/* The verdict of status. */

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

/* The verdict of plan. */

static void name_hooks(struct defrag_error *why, const struct dfg_hook_settings *hooks)
{
    if (hooks->before_command)
        dfg_hint(why, "Before each member it would run: %.400s", hooks->before_command);
    if (hooks->after_command)
        dfg_hint(why, "After each member it would run: %.400s", hooks->after_command);
}

static void describe_plan(struct dfg_advice *advice, const struct dfg_dry_run *dry_run)
{
    int64_t reclaimed = 0;

    dfg_say(advice, "run would");

    const char *comma = "";
    dfg_cluster_reclaimed(&reclaimed, &dry_run->cluster);
    if (dry_run->progress.snapshot_saved) {
        dfg_say_more(advice, " save a snapshot to %s", advice->options->sweep.snapshot);
        comma = ",";
    }
    if (dry_run->progress.events_deleted) {
        const char *where = advice->options->sweep.delete_events;

        dfg_say_more(advice, "%s delete the Events of %s, compact", comma,
                     *where == '*' ? "every namespace" : where);
        comma = ",";
    } else if (dry_run->compact_to) {
        dfg_say_more(advice, "%s compact to revision %lld", comma, (long long)dry_run->compact_to);
        comma = ",";
    }
    if (dry_run->progress.touched > 0) {
        dfg_say_more(advice, "%s defragment %s, reclaim about %s", comma,
                     dfg_members_words((size_t)dry_run->progress.touched).text,
                     DFG_SIZE(reclaimed));
        comma = ",";
    }
    if (dry_run->progress.disarmed)
        dfg_say_more(advice, "%s disarm NOSPACE", comma);
    if (dry_run->compact_to && !dry_run->cluster.foretold.known)
        dfg_hint(advice->why, "More may be due once the compaction has freed its pages.");
    if (dry_run->progress.touched > 0)
        name_hooks(advice->why, &advice->options->sweep.hooks);
    dfg_hint(advice->why, "To go ahead:");
    dfg_suggest(advice->why, advice->options, "run");
}

void dfg_conclude_plan(struct dfg_advice *advice, const struct dfg_dry_run *dry_run)
{
    advice->report->reason = DFG_PLANNED;
    advice->report->attention = dfg_dry_run_has_work(dry_run);
    if (dry_run->last.kind != DFG_STEP_DONE) {
        dfg_explain_obstacle(advice->why, dry_run->last, &dry_run->cluster, advice->options);
        advice->report->reason = dry_run->last.reason;
    } else if (dfg_cluster_nospace(&dry_run->cluster)) {
        dfg_explain_nospace(advice, &dry_run->cluster);
        if (dry_run->compact_to)
            dfg_say_more(advice, "; run would still compact to revision %lld",
                         (long long)dry_run->compact_to);
        else if (dfg_compaction_is_futile(advice->cluster, &advice->options->sweep))
            dfg_say_more(advice, "; run would keep the history, as a compaction cannot make room");
    } else if (dfg_dry_run_has_work(dry_run)) {
        describe_plan(advice, dry_run);
    } else {
        dfg_say_nothing_is_due(advice, "");
        if (dry_run->doubts_sizes && !advice->why->hint[0])
            dfg_hint(
                advice->why,
                "On an idle cluster the in-use sizes can be stale. `run` refreshes them first.");
    }
}

/* The verdict of run. */

static void describe_work(char *out, size_t size, const struct defrag_report *report)
{
    size_t done = dfg_report_count(report, DEFRAG_DEFRAGMENTED);
    int64_t reclaimed = 0;

    *out = '\0';
    if (*report->snapshot)
        dfg_append(out, size, "saved the snapshot %.400s", report->snapshot);
    if (report->deleted_events > 0)
        dfg_append(out, size, "%sdeleted %lld Event%s", *out ? ", " : "",
                   (long long)report->deleted_events, report->deleted_events == 1 ? "" : "s");
    if (report->compacted_to != DFG_UNKNOWN)
        dfg_append(out, size, "%scompacted to revision %lld", *out ? ", " : "",
                   (long long)report->compacted_to);
    if (done > 0)
        dfg_append(out, size, "%sdefragmented %s", *out ? ", " : "", dfg_members_words(done).text);
    if (dfg_cluster_reclaimed(&reclaimed, &report->cluster))
        dfg_append(out, size, reclaimed < 0 ? ", which grew by %s" : ", reclaimed %s",
                   DFG_SIZE(reclaimed < 0 ? -reclaimed : reclaimed));
    if (report->disarmed)
        dfg_append(out, size, "%sdisarmed NOSPACE: the cluster is writable again",
                   *out ? ", " : "");
}

static void warn_of_leftovers(struct dfg_advice *advice)
{
    DFG_EACH_MEMBER (member, advice->cluster)
        if (member->record.reason == DFG_UNHEALTHY)
            dfg_report_warn(advice->report, advice->caller, "%s was left out, as it is %s: %s",
                            member->name, dfg_health_name(member->seen.health),
                            member->seen.problem);
}

void dfg_conclude_run(struct dfg_advice *advice)
{
    const struct defrag_report *report = advice->report;
    bool nospace = dfg_cluster_nospace(advice->cluster);
    char work[1024];

    describe_work(work, sizeof(work), report);
    if (report->reason == DFG_COMPLETE && nospace) {
        dfg_explain_nospace(advice, advice->cluster);
        if (report->compacted_to == DFG_UNKNOWN &&
            dfg_compaction_is_futile(advice->cluster, &advice->options->sweep))
            dfg_say_more(advice, "; the history was kept, as a compaction cannot make room");
    } else if (report->reason == DFG_COMPLETE) {
        warn_of_leftovers(advice);
        if (*work) {
            dfg_say(advice, "%s", work);
            dfg_advise_on_quota(advice, dfg_find_quota_pressure(advice->cluster));
        } else {
            dfg_say_nothing_is_due(advice, "");
        }
    } else if (report->reason == DFG_CANCELLED && dfg_report_count(report, DEFRAG_FAILED) == 0) {
        dfg_fail(advice->why, DEFRAG_ECANCELLED, "stopped on request, with nothing in flight; %s",
                 *work ? work : "no member was touched");
        dfg_hint(advice->why, "Finish with:");
        dfg_suggest(advice->why, advice->options, "run");
    } else if (advice->why->code != DEFRAG_ENOSPACE) {
        if (*work)
            dfg_say_more(advice, "; so far %s", work);
        if (nospace)
            dfg_say_more(advice, "; the cluster is still read-only (NOSPACE)");
    }
}

/* Says what became of a hold, or of its release. */

static void say_held(struct dfg_advice *advice, const char *lead_in)
{
    advice->report->reason = DFG_HELD;
    dfg_say(advice, "%s on %s", lead_in, advice->cluster->lock.holder);
    dfg_hint(advice->why, "To end it sooner:");
    dfg_suggest(advice->why, advice->options, "hold --release");
}

static void say_none_to_release(struct dfg_advice *advice)
{
    dfg_say(advice, "there is no hold to release");
    if (advice->cluster->lock.present)
        dfg_say_more(advice, "; the lock belongs to a runner, %s, and is left alone",
                     advice->cluster->lock.holder);
}

static void say_no_room(struct dfg_advice *advice)
{
    bool nospace = dfg_cluster_nospace(advice->cluster);

    advice->report->reason = nospace ? DFG_STILL_NOSPACE : DFG_NEEDS_LOCK;
    dfg_fail(advice->why, nospace ? DEFRAG_ENOSPACE : DEFRAG_EDEFERRED, "a hold is a key, and %s",
             nospace ? "the cluster is read-only (NOSPACE)"
                     : "writing one could raise NOSPACE: a member is at its quota");
    dfg_hint(advice->why, "Make room first. This says how:");
    dfg_suggest(advice->why, advice->options, "status");
}

void dfg_conclude_hold(struct dfg_advice *advice, enum dfg_hold_step step)
{
    const struct dfg_cluster *cluster = advice->cluster;

    advice->report->reason = DFG_COMPLETE;
    switch (step) {
    case DFG_HOLD_WRITE:
        say_held(advice, "the cluster is");
        break;
    case DFG_HOLD_OUTLASTED:
        say_held(advice, "nothing was changed, as the cluster is already");
        break;
    case DFG_HOLD_DELETE:
        dfg_say(advice, "released the %s", cluster->lock.holder);
        break;
    case DFG_HOLD_NONE_TO_RELEASE:
        say_none_to_release(advice);
        break;
    case DFG_HOLD_NO_ROOM:
        say_no_room(advice);
        break;
    case DFG_HOLD_KEYS_UNREAD:
        advice->report->reason = DFG_CLUSTER_NOT_HEALTHY;
        dfg_fail(advice->why, DEFRAG_EDEFERRED, "no member lets us read " DFG_LOCK_KEY);
        dfg_hint(advice->why, "That needs a quorum, and a user with the root role.");
        break;
    case DFG_HOLD_BEHIND_SWEEP:
        advice->report->reason = DFG_QUEUED;
        dfg_fail(advice->why, DEFRAG_EDEFERRED, "a sweep is in progress, by %s",
                 cluster->lock.holder);
        dfg_hint(advice->why, "Try again, with a longer --wait.");
        break;
    case DFG_HOLD_BEHIND_PAUSE:
        advice->report->reason = DFG_QUEUED;
        dfg_fail(advice->why, DEFRAG_EDEFERRED, "a defragmentation of %s may still be running",
                 dfg_member_in_pause(cluster)->name);
        dfg_hint(advice->why, "Try again once it is healthy.");
        break;
    }
}
