/* The verdict of plan. */
#include "report/verdict.h"

#include "report/nospace.h"
#include "report/obstacles.h"
#include "report/suggest.h"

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
