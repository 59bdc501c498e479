/* The verdict of run. */
#include "report/verdict.h"

#include "core/assess.h"
#include "report/nospace.h"
#include "report/suggest.h"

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
