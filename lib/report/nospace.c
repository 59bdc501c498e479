/* Why a cluster is full, and the ways out. */
#include "report/nospace.h"

#include "core/assess.h"
#include "report/advice.h"
#include "report/obstacles.h"
#include "report/suggest.h"

#include <string.h>

#define SAY(advice, ...)                                                                           \
    dfg_fail((advice)->why, DEFRAG_ENOSPACE, "the cluster is read-only (NOSPACE): " __VA_ARGS__)

#define DEFAULT_QUOTA (2 * DFG_GIB)

/* Continues the verdict with what the remedy is, and the size that it leaves. */
static void say_outlook(struct dfg_advice *advice, struct dfg_remedy remedy, int64_t quota)
{
    if (remedy.filling == DFG_FREE_PAGES)
        dfg_say_more(advice, "; a defragmentation leaves");
    else if (remedy.filling == DFG_HISTORY)
        dfg_say_more(advice, "; a compaction leaves");
    else if (remedy.filling == DFG_LIVE_DATA)
        dfg_say_more(advice, "; even a compaction leaves");
    else
        dfg_say_more(advice, "; deleting %s leaves",
                     *remedy.events_of == '*' ? "all Events" : "those");
    dfg_say_more(advice, " %s of the %s quota", DFG_SIZE(remedy.size), DFG_SIZE(quota));
}

/* Offers a higher --disalarm-threshold, where the data fits under the quota itself. */
static void offer_less_headroom(struct dfg_advice *advice, const struct dfg_member *member)
{
    const struct dfg_contents *contents = &advice->report->contents;
    bool compacts = contents->after.defragment - contents->after.compaction > member->quota / 100;
    int64_t size = compacts ? contents->after.compaction : contents->after.defragment;
    double percent = (double)size * 100 / (double)member->quota + 2;
    char flags[64];

    if (percent >= 100)
        return;
    dfg_format(flags, sizeof(flags), " --disalarm-threshold=0.%02d", (int)percent);
    dfg_hint(advice->why, "Or accept only %s of headroom:", DFG_SIZE(member->quota - size));
    if (compacts)
        dfg_suggest_compaction(advice, flags);
    else
        dfg_suggest_run_without(advice, " --compaction --keep-revisions --delete-events", flags);
}

static void explain_remedy(struct dfg_advice *advice, const struct dfg_member *member,
                           struct dfg_remedy remedy)
{
    SAY(advice, "%s is full of ", member->name);
    dfg_name_filling(advice, remedy.filling);
    say_outlook(advice, remedy, member->quota);
    if (remedy.filling != DFG_LIVE_DATA) {
        dfg_suggest_remedy(advice, remedy);
        return;
    }
    dfg_advise_on_raising_quota(advice, member, "No command of ours can make room, so");
    offer_less_headroom(advice, member);
    dfg_advise_on_deleting(advice, remedy);
}

static void explain_unread(struct dfg_advice *advice, const struct dfg_member *member)
{
    const struct defrag_report *report = advice->report;

    SAY(advice, "%s has %s in use of its %s quota", member->name,
        DFG_SIZE(dfg_member_in_use(member)), DFG_SIZE(member->quota));
    if (report->pass_failure.code == DEFRAG_OK) {
        dfg_hint(advice->why, "See what fills it:");
        dfg_suggest(advice->why, advice->options, "status");
        return;
    }
    dfg_say_more(advice, ", and we could not read what fills it: %s", report->pass_failure.message);
    advice->told_of_failed_pass = true;
    if (*report->pass_failure.hint)
        dfg_hint(advice->why, "%.*s", (int)strcspn(report->pass_failure.hint, "\n"),
                 report->pass_failure.hint);
    if (dfg_report_count(report, DEFRAG_DEFRAGMENTED) == 0) {
        dfg_hint(advice->why,
                 "This defragments one member, goes on if that makes room, and discards nothing:");
        dfg_suggest_run_without(advice, " --compaction --keep-revisions --delete-events", "");
    } else if (report->compacted_to == DFG_UNKNOWN) {
        dfg_hint(advice->why,
                 "A defragmentation made too little room. This discards the history too:");
        dfg_suggest_compaction(advice, "");
    }
    dfg_advise_on_raising_quota(advice, member,
                                report->compacted_to == DFG_UNKNOWN ? "Or" : "Delete keys, or");
}

/* The fullest member stopped at about its quota, which is the best guess that we can offer. */
static void explain_unknown_quota(struct dfg_advice *advice, const struct dfg_member *member)
{
    int64_t largest = 0;
    char flags[64];

    DFG_EACH_MEMBER (other, advice->cluster)
        largest = other->seen.db_size > largest ? other->seen.db_size : largest;
    SAY(advice, "the quota of %s is unknown, so we cannot tell when it has room", member->name);
    dfg_hint(advice->why, "Give its --quota-backend-bytes, 2Gi by default. Going by the largest "
                          "file, that is about:");
    dfg_format(flags, sizeof(flags), " --etcd-storage-quota-bytes=%lldMi",
               largest < DFG_MIB ? 1LL : (long long)largest / DFG_MIB);
    dfg_suggest_run(advice, flags);
}

static void explain_learner(struct dfg_advice *advice, const struct dfg_member *member)
{
    SAY(advice, "the learner %s is full too (%s of %s), and a learner cannot be defragmented",
        member->name, DFG_SIZE(member->seen.db_size), DFG_SIZE(member->quota));
    dfg_hint_at_learner(advice->why, member);
    dfg_hint(advice->why, "Then:");
    dfg_suggest_run(advice, "");
}

static void explain_armed(struct dfg_advice *advice, const struct dfg_cluster *cluster)
{
    if (!advice->options->sweep.auto_disalarm) {
        SAY(advice, "every member has room, but --auto-disalarm is off");
        dfg_hint(advice->why, "Disarm it with `etcdctl alarm disarm`, or:");
        dfg_suggest_run(advice, " --auto-disalarm");
    } else if (advice->options->sweep.local) {
        SAY(advice, "this member has room, but the alarm of %s is still raised",
            cluster->alarms[0].name);
        dfg_hint(advice->why, "Go on to the next node:");
        dfg_suggest_run(advice, "");
    } else {
        SAY(advice, "the alarm came back for %s after it was disarmed", cluster->alarms[0].name);
        dfg_hint(advice->why,
                 "Its quota may be lower than we were told, or something writes very fast. See:");
        dfg_suggest(advice->why, advice->options, "status --prefixes");
    }
}

static void explain_left_out(struct dfg_advice *advice, const struct dfg_member *member)
{
    SAY(advice, "%s is still full (%s of %s), and was left out%s", member->name,
        DFG_SIZE(member->seen.db_size), DFG_SIZE(member->quota),
        member->record.reason == DFG_NOT_SELECTED ? " by --member" : "");
    dfg_hint(advice->why, "Go on with every member that is full:");
    dfg_suggest_without(advice->why, advice->options, " --member --local", "run");
}

static void explain_member(struct dfg_advice *advice, const struct dfg_member *member)
{
    if (!member->seen.answered) {
        SAY(advice, "%s cannot be seen, and may be full too: %s", member->name,
            member->seen.problem);
        dfg_hint(advice->why,
                 "Bring it back or remove it. If you know that it has room: etcdctl alarm disarm");
    } else if (member->quota == DFG_UNKNOWN) {
        explain_unknown_quota(advice, member);
    } else if (member->learner) {
        explain_learner(advice, member);
    } else {
        explain_left_out(advice, member);
    }
}

struct dfg_remedy dfg_remedy_of(const struct dfg_advice *advice)
{
    const struct defrag_report *report = advice->report;

    return dfg_remedy_for(advice->cluster, report->has_contents ? &report->contents : NULL,
                          &advice->options->sweep);
}

void dfg_explain_nospace(struct dfg_advice *advice, const struct dfg_cluster *cluster)
{
    const struct dfg_member *tightest =
        dfg_tightest_voter(advice->cluster, &advice->options->sweep);
    const struct dfg_member *named = dfg_first_without_room(cluster, &advice->options->sweep);
    struct dfg_remedy remedy = dfg_remedy_of(advice);

    advice->report->reason = DFG_STILL_NOSPACE;
    if (!named) {
        explain_armed(advice, cluster);
        return;
    }
    if (tightest && remedy.filling != DFG_FREE_PAGES) {
        named = tightest;
        if (remedy.filling == DFG_FILLING_UNKNOWN)
            explain_unread(advice, named);
        else
            explain_remedy(advice, named, remedy);
    } else {
        explain_member(advice, named);
    }
    if (dfg_member_has_quota(named) && named->seen.answered &&
        !dfg_has_nospace_alarm(cluster, named))
        dfg_say_more(
            advice,
            "; the alarm was raised for %s, but %s must have room too before it is disarmed",
            cluster->alarms[0].name, named->name);
}

/* A file does not record its quota, but one that is far above the default rules that out. */
static int64_t quota_of_file(const struct dfg_advice *advice)
{
    if (advice->options->sweep.quota > 0)
        return advice->options->sweep.quota;
    return advice->report->contents.size < DEFAULT_QUOTA + DEFAULT_QUOTA / 4 ? DEFAULT_QUOTA
                                                                             : DFG_UNKNOWN;
}

static void suggest_run_for_file(struct dfg_advice *advice, struct dfg_remedy remedy)
{
    int64_t members = advice->report->contents.members;
    char flags[128];

    dfg_events_flag(flags, sizeof(flags), remedy);
    if (members == 1 || members == 2)
        dfg_append(flags, sizeof(flags), " --min-available=%lld", (long long)members - 1);
    dfg_suggest_without(advice->why, advice->options, " --etcd-storage-quota-bytes", "run%s%s",
                        remedy.filling == DFG_LIVE_DATA ? ""
                        : remedy.filling == DFG_FREE_PAGES
                            ? " --all"
                            : " --all --compaction --keep-revisions=0",
                        flags);
}

static void explain_full_file(struct dfg_advice *advice, int64_t quota, bool stopped)
{
    struct defrag_report *report = advice->report;
    double threshold = advice->options->sweep.disalarm_threshold;
    struct dfg_remedy remedy =
        dfg_remedy_within(&report->contents, (int64_t)((double)quota * threshold));
    int64_t higher =
        dfg_roomy_quota(report->contents.size > quota ? report->contents.size : quota, threshold);

    report->filled_by = remedy.filling;
    report->attention = true;
    if (stopped || report->contents.nospace || report->contents.size >= quota) {
        advice->why->code = DEFRAG_ENOSPACE;
        report->reason = DFG_STILL_NOSPACE;
    }
    dfg_say_more(advice, " is full of ");
    dfg_name_filling(advice, remedy.filling);
    say_outlook(advice, remedy, quota);
    if (stopped || remedy.filling == DFG_LIVE_DATA) {
        dfg_hint(advice->why, "%s raise the quota to %s.",
                 stopped ? "To start it with room to write,"
                         : "No command of ours can make room, so",
                 DFG_SIZE(higher));
        dfg_hint_at_setting_quota(advice->why, report->preset, higher);
    }
    dfg_hint(advice->why, "Once its cluster is running:");
    suggest_run_for_file(advice, remedy);
}

void dfg_conclude_offline(struct dfg_advice *advice, const char *stopped)
{
    const struct dfg_contents *contents = &advice->report->contents;
    int64_t quota = quota_of_file(advice);

    dfg_say(advice, "%s%sthe database", stopped ? stopped : "", stopped ? "; " : "");
    advice->report->reason = stopped ? DFG_UNREACHABLE_CLUSTER : DFG_COMPLETE;
    if (quota != DFG_UNKNOWN &&
        (double)contents->size > (double)quota * advice->options->sweep.disalarm_threshold) {
        explain_full_file(advice, quota, stopped);
    } else {
        dfg_say_more(advice, " takes %s; a defragmentation leaves %s, or %s with a compaction",
                     DFG_SIZE(contents->size), DFG_SIZE(contents->after.defragment),
                     DFG_SIZE(contents->after.compaction));
        if (contents->nospace) {
            dfg_say_more(advice, "; it has the alarm NOSPACE");
            advice->why->code = DEFRAG_ENOSPACE;
            advice->report->reason = DFG_STILL_NOSPACE;
        } else if (stopped) {
            advice->why->code = DEFRAG_EFAILED;
        }
        if (stopped)
            dfg_hint(advice->why, "Start it, and see its log if it stops again.");
    }
    if (advice->options->sweep.quota <= 0 &&
        (advice->why->code == DEFRAG_ENOSPACE || advice->report->attention || quota == DFG_UNKNOWN))
        dfg_hint(advice->why, "The file does not tell its quota. Unless that is etcd's default of "
                              "2 GiB, give it with --etcd-storage-quota-bytes.");
}
