/* Why a cluster is full, and the ways out. */
#include "report/nospace.h"

#include "core/assess.h"
#include "report/obstacles.h"
#include "report/suggest.h"

#define SAY(advice, ...)                                                                           \
    dfg_fail((advice)->why, DEFRAG_ENOSPACE, "the cluster is read-only (NOSPACE): " __VA_ARGS__)

static void say_live_share(struct dfg_advice *advice, const struct dfg_member *member)
{
    if (advice->report->live_bytes != DFG_UNKNOWN)
        dfg_say_more(advice, " (%s of its %s in use is live data)",
                     DFG_SIZE(advice->report->live_bytes), DFG_SIZE(dfg_member_in_use(member)));
}

static void advise_compacting(struct dfg_advice *advice)
{
    dfg_hint(advice->why,
             "This discards the old revisions, and watchers that are behind start afresh:");
    dfg_suggest_compaction(advice);
}

/* Suggests a run that discards nothing, whatever the user's own flags say. */
static void suggest_run_without_compaction(struct dfg_advice *advice)
{
    dfg_suggest_run_without(advice, " --compaction --keep-revisions", "");
}

static void advise_raising_quota(struct dfg_advice *advice, const struct dfg_member *member,
                                 const char *lead_in)
{
    int64_t in_use = dfg_member_in_use(member);

    dfg_hint(
        advice->why,
        "%s raise the quota: restart each member in turn with --quota-backend-bytes=%lld, then:",
        lead_in, (long long)(in_use > member->quota ? in_use : member->quota) * 2);
    suggest_run_without_compaction(advice);
}

static void explain_history(struct dfg_advice *advice, const struct dfg_member *member)
{
    SAY(advice, "%s is full of history, so it needs a compaction", member->name);
    say_live_share(advice, member);
    advise_compacting(advice);
}

static void explain_history_or_stale(struct dfg_advice *advice, const struct dfg_member *member)
{
    SAY(advice,
        "%s is full of history, or of pages that its last compaction freed and etcd has not "
        "counted yet",
        member->name);
    say_live_share(advice, member);
    if (advice->report->command != DEFRAG_RUN) {
        dfg_hint(advice->why,
                 "If it was compacted after it filled up, this is enough, and discards nothing:");
        suggest_run_without_compaction(advice);
        dfg_hint(advice->why, "Otherwise it needs a compaction.");
    }
    advise_compacting(advice);
}

static void explain_history_and_data(struct dfg_advice *advice, const struct dfg_member *member)
{
    SAY(advice, "%s is full of history and live data", member->name);
    say_live_share(advice, member);
    dfg_say_more(advice,
                 "; a compaction may not be enough, as data can take twice its size on disk");
    advise_compacting(advice);
    advise_raising_quota(advice, member, "Or");
}

static void explain_held_pages(struct dfg_advice *advice, const struct dfg_member *member)
{
    SAY(advice,
        "%s counts pages as in use that hold neither live data nor history, as happens "
        "during a backup",
        member->name);
    say_live_share(advice, member);
    dfg_hint(advice->why, "Let any backup of it finish, or stop it. Then:");
    suggest_run_without_compaction(advice);
}

static void explain_backup(struct dfg_advice *advice, const struct dfg_member *member)
{
    SAY(advice, "%s is streaming a backup, and counts freed pages as in use until that ends",
        member->name);
    say_live_share(advice, member);
    dfg_hint(advice->why, "Let the backup finish, or stop it. Then:");
    suggest_run_without_compaction(advice);
}

static void explain_unknown_filling(struct dfg_advice *advice, const struct dfg_member *member)
{
    SAY(advice,
        "%s has %s in use of its %s quota, and we could not tell whether that is history or "
        "live data, as we did not get to read every key",
        member->name, DFG_SIZE(dfg_member_in_use(member)), DFG_SIZE(member->quota));
    dfg_hint(advice->why,
             "This reads them all, and says which. It is quickest from a machine near etcd:");
    dfg_suggest(advice->why, advice->options, "status --prefixes");
    advise_raising_quota(advice, member, "Or");
}

static void explain_live_data(struct dfg_advice *advice, const struct dfg_member *member)
{
    struct defrag_error *why = advice->why;
    int64_t in_use = dfg_member_in_use(member);
    int64_t headroom = member->quota - in_use;
    char flags[64];

    SAY(advice, "%s is full of live data, with %s in use of its %s quota and %s of headroom",
        member->name, DFG_SIZE(in_use), DFG_SIZE(member->quota),
        DFG_SIZE(headroom > 0 ? headroom : 0));
    advise_raising_quota(advice, member, "Either");

    double percent = (double)in_use * 100 / (double)member->quota + 1;
    if (percent < 100) {
        dfg_format(flags, sizeof(flags), " --disalarm-threshold=0.%02d", (int)percent);
        dfg_hint(why, "Or accept that little headroom:");
        dfg_suggest_run(advice, flags);
    } else {
        dfg_hint(why, "A higher --disalarm-threshold cannot help with so little headroom.");
    }
    if (advice->report->prefix_count > 0 && !*advice->report->under.prefix) {
        dfg_hint(why, "Or shrink the largest prefixes.");
    } else {
        dfg_hint(why, "Or see what fills the store, and shrink it:");
        dfg_suggest(why, advice->options, "status --prefixes");
    }
    dfg_advise_on_deleting(advice);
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
    SAY(advice, "%s is still full (%s of %s), and was left out", member->name,
        DFG_SIZE(member->seen.db_size), DFG_SIZE(member->quota));
    dfg_hint(advice->why, "Go on with every member that is full:");
    dfg_suggest_without(advice->why, advice->options, " --member", "run");
}

static void explain_still_full(struct dfg_advice *advice, const struct dfg_member *member)
{
    SAY(advice, "%s has too little room even after a defragmentation (%s of %s)", member->name,
        DFG_SIZE(member->seen.db_size), DFG_SIZE(member->quota));
    advise_raising_quota(advice, member, "Either");
    dfg_hint(advice->why, "Or see what fills the store:");
    dfg_suggest(advice->why, advice->options, "status --prefixes");
}

/* Returns false for a filling that a defragmentation cures. */
static bool explain_filling(struct dfg_advice *advice, const struct dfg_member *member,
                            enum dfg_filling filling)
{
    switch (filling) {
    case DFG_FREE_PAGES:
    case DFG_STALE_SIZES:
    case DFG_PERHAPS_STALE:
        return false;
    case DFG_BACKUP:
        explain_backup(advice, member);
        break;
    case DFG_HELD_PAGES:
        explain_held_pages(advice, member);
        break;
    case DFG_HISTORY:
        explain_history(advice, member);
        break;
    case DFG_HISTORY_OR_STALE:
        explain_history_or_stale(advice, member);
        break;
    case DFG_HISTORY_AND_DATA:
        explain_history_and_data(advice, member);
        break;
    case DFG_LIVE_DATA:
        explain_live_data(advice, member);
        break;
    case DFG_FILLING_UNKNOWN:
        explain_unknown_filling(advice, member);
        break;
    }
    return true;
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
    } else if (member->record.outcome == DEFRAG_DEFRAGMENTED) {
        explain_still_full(advice, member);
    } else {
        explain_left_out(advice, member);
    }
}

void dfg_explain_nospace(struct dfg_advice *advice, const struct dfg_cluster *cluster,
                         enum dfg_filling filling)
{
    const struct dfg_member *fullest = dfg_fullest_voter(cluster, &advice->options->sweep);
    const struct dfg_member *named = dfg_first_without_room(cluster, &advice->options->sweep);

    advice->report->reason = DFG_STILL_NOSPACE;
    if (!named) {
        explain_armed(advice, cluster);
        return;
    }
    if (fullest && explain_filling(advice, fullest, filling))
        named = fullest;
    else
        explain_member(advice, named);
    if (dfg_member_has_quota(named) && named->seen.answered &&
        !dfg_has_nospace_alarm(cluster, named))
        dfg_say_more(
            advice,
            "; the alarm was raised for %s, but %s must have room too before it is disarmed",
            cluster->alarms[0].name, named->name);
}
