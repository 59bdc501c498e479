/* Why a cluster is full, and the ways out. */
#include "report/advice.h"

#include "core/checks.h"

#define SAY(state, ...)                                                                            \
    dfg_fail((state)->why, DEFRAG_ENOSPACE, "the cluster is read-only (NOSPACE): " __VA_ARGS__)

static void state_live_share(struct dfg_state *state, const struct dfg_member *member)
{
    if (state->report->live_bytes != DFG_UNKNOWN)
        dfg_say_more(state, " (%s of its %s in use is live data)",
                     DFG_SIZE(state->report->live_bytes), DFG_SIZE(dfg_member_in_use(member)));
}

static void advise_compacting(struct dfg_state *state)
{
    dfg_hint(state->why,
             "This discards the old revisions, and watchers that are behind start afresh:");
    dfg_suggest_run(state, dfg_compaction_flags(state));
}

/* Suggests a run that discards nothing, whatever the user's own flags say. */
static void suggest_run_without_compaction(struct dfg_state *state)
{
    struct defrag_options without = *state->options;

    dfg_options_forget(&without, "compaction");
    dfg_options_forget(&without, "keep-revisions");
    dfg_suggest_run_with(state, &without, "");
}

static void advise_raising_quota(struct dfg_state *state, const struct dfg_member *member,
                                 const char *lead_in)
{
    int64_t in_use = dfg_member_in_use(member);

    dfg_hint(
        state->why,
        "%s raise the quota: restart each member in turn with --quota-backend-bytes=%lld, then:",
        lead_in, (long long)(in_use > member->quota ? in_use : member->quota) * 2);
    suggest_run_without_compaction(state);
}

static void explain_history(struct dfg_state *state, const struct dfg_member *member)
{
    SAY(state, "%s is full of history, so it needs a compaction", member->name);
    state_live_share(state, member);
    advise_compacting(state);
}

static void explain_history_or_stale(struct dfg_state *state, const struct dfg_member *member)
{
    SAY(state,
        "%s is full of history, or of pages that its last compaction freed and etcd has not "
        "counted yet",
        member->name);
    state_live_share(state, member);
    if (state->report->command != DEFRAG_RUN) {
        dfg_hint(state->why,
                 "If it was compacted after it filled up, this is enough, and discards nothing:");
        suggest_run_without_compaction(state);
        dfg_hint(state->why, "Otherwise it needs a compaction.");
    }
    advise_compacting(state);
}

static void explain_history_and_data(struct dfg_state *state, const struct dfg_member *member)
{
    SAY(state, "%s is full of history and live data", member->name);
    state_live_share(state, member);
    dfg_say_more(state,
                 "; a compaction may not be enough, as data can take twice its size on disk");
    advise_compacting(state);
    advise_raising_quota(state, member, "Or");
}

static void explain_held_pages(struct dfg_state *state, const struct dfg_member *member)
{
    SAY(state,
        "%s counts pages as in use that hold neither live data nor history, as happens "
        "during a backup",
        member->name);
    state_live_share(state, member);
    dfg_hint(state->why, "Let any backup of it finish, or stop it. Then:");
    suggest_run_without_compaction(state);
}

static void explain_backup(struct dfg_state *state, const struct dfg_member *member)
{
    SAY(state, "%s is streaming a backup, and counts freed pages as in use until that ends",
        member->name);
    state_live_share(state, member);
    dfg_hint(state->why, "Let the backup finish, or stop it. Then:");
    suggest_run_without_compaction(state);
}

static void explain_unknown_filling(struct dfg_state *state, const struct dfg_member *member)
{
    SAY(state,
        "%s has %s in use of its %s quota, and we could not tell whether that is history or "
        "live data, as we did not get to read every key",
        member->name, DFG_SIZE(dfg_member_in_use(member)), DFG_SIZE(member->quota));
    dfg_hint(state->why,
             "This reads them all, and says which. It is quickest from a machine near etcd:");
    dfg_suggest(state->why, state->options, "status --prefixes");
    advise_raising_quota(state, member, "Or");
}

static void explain_live_data(struct dfg_state *state, const struct dfg_member *member)
{
    struct defrag_error *why = state->why;
    int64_t in_use = dfg_member_in_use(member);
    int64_t headroom = member->quota - in_use;
    char flags[64];

    SAY(state, "%s is full of live data, with %s in use of its %s quota and %s of headroom",
        member->name, DFG_SIZE(in_use), DFG_SIZE(member->quota),
        DFG_SIZE(headroom > 0 ? headroom : 0));
    advise_raising_quota(state, member, "Either");

    double percent = (double)in_use * 100 / (double)member->quota + 1;
    if (percent < 100) {
        dfg_format(flags, sizeof(flags), " --disalarm-threshold=0.%02d", (int)percent);
        dfg_hint(why, "Or accept that little headroom:");
        dfg_suggest_run(state, flags);
    } else {
        dfg_hint(why, "A higher --disalarm-threshold cannot help with so little headroom.");
    }
    if (state->report->prefix_count > 0) {
        dfg_hint(why, "Or shrink the largest prefixes.");
    } else {
        dfg_hint(why, "Or see what fills the store, and shrink it:");
        dfg_suggest(why, state->options, "status --prefixes");
    }
    dfg_advise_on_deleting(state);
}

/* The fullest member stopped at about its quota, which is the best guess that we can offer. */
static void explain_unknown_quota(struct dfg_state *state, const struct dfg_member *member)
{
    int64_t largest = 0;
    char flags[64];

    DFG_EACH_MEMBER (other, state->cluster)
        largest = other->seen.db_size > largest ? other->seen.db_size : largest;
    SAY(state, "the quota of %s is unknown, so we cannot tell when it has room", member->name);
    dfg_hint(state->why, "Give its --quota-backend-bytes, 2Gi by default. Going by the largest "
                         "file, that is about:");
    dfg_format(flags, sizeof(flags), " --etcd-storage-quota-bytes=%lldMi",
               largest < DFG_MIB ? 1LL : (long long)largest / DFG_MIB);
    dfg_suggest_run(state, flags);
}

static void explain_learner(struct dfg_state *state, const struct dfg_member *member)
{
    SAY(state, "the learner %s is full too (%s of %s), and a learner cannot be defragmented",
        member->name, DFG_SIZE(member->seen.db_size), DFG_SIZE(member->quota));
    dfg_hint_at_learner(state->why, member);
    dfg_hint(state->why, "Then:");
    dfg_suggest_run(state, "");
}

static void explain_armed(struct dfg_state *state, const struct dfg_cluster *cluster)
{
    if (!state->options->sweep.auto_disalarm) {
        SAY(state, "every member has room, but --auto-disalarm is off");
        dfg_hint(state->why, "Disarm it with `etcdctl alarm disarm`, or:");
        dfg_suggest_run(state, " --auto-disalarm");
    } else if (state->options->sweep.local) {
        SAY(state, "this member has room, but the alarm of %s is still raised",
            cluster->alarms[0].name);
        dfg_hint(state->why, "Go on to the next node:");
        dfg_suggest_run(state, "");
    } else {
        SAY(state, "the alarm came back for %s after it was disarmed", cluster->alarms[0].name);
        dfg_hint(state->why,
                 "Its quota may be lower than we were told, or something writes very fast. See:");
        dfg_suggest(state->why, state->options, "status --prefixes");
    }
}

static void explain_left_out(struct dfg_state *state, const struct dfg_member *member)
{
    struct defrag_options wider = *state->options;

    SAY(state, "%s is still full (%s of %s), and was left out", member->name,
        DFG_SIZE(member->seen.db_size), DFG_SIZE(member->quota));
    dfg_options_forget(&wider, "member");
    dfg_hint(state->why, "Go on with every member that is full:");
    dfg_suggest(state->why, &wider, "run");
}

static void explain_still_full(struct dfg_state *state, const struct dfg_member *member)
{
    SAY(state, "%s has too little room even after a defragmentation (%s of %s)", member->name,
        DFG_SIZE(member->seen.db_size), DFG_SIZE(member->quota));
    advise_raising_quota(state, member, "Either");
    dfg_hint(state->why, "Or see what fills the store:");
    dfg_suggest(state->why, state->options, "status --prefixes");
}

/* Returns false for a filling that a defragmentation cures. */
static bool explain_filling(struct dfg_state *state, const struct dfg_member *member,
                            enum dfg_filling filling)
{
    switch (filling) {
    case DFG_FREE_PAGES:
    case DFG_STALE_SIZES:
    case DFG_PERHAPS_STALE:
        return false;
    case DFG_BACKUP:
        explain_backup(state, member);
        break;
    case DFG_HELD_PAGES:
        explain_held_pages(state, member);
        break;
    case DFG_HISTORY:
        explain_history(state, member);
        break;
    case DFG_HISTORY_OR_STALE:
        explain_history_or_stale(state, member);
        break;
    case DFG_HISTORY_AND_DATA:
        explain_history_and_data(state, member);
        break;
    case DFG_LIVE_DATA:
        explain_live_data(state, member);
        break;
    case DFG_FILLING_UNKNOWN:
        explain_unknown_filling(state, member);
        break;
    }
    return true;
}

static void explain_member(struct dfg_state *state, const struct dfg_member *member)
{
    if (!member->seen.answered) {
        SAY(state, "%s cannot be seen, and may be full too: %s", member->name,
            member->seen.problem);
        dfg_hint(state->why,
                 "Bring it back or remove it. If you know that it has room: etcdctl alarm disarm");
    } else if (member->quota == DFG_UNKNOWN) {
        explain_unknown_quota(state, member);
    } else if (member->learner) {
        explain_learner(state, member);
    } else if (member->record.outcome == DEFRAG_DEFRAGMENTED) {
        explain_still_full(state, member);
    } else {
        explain_left_out(state, member);
    }
}

void dfg_explain_nospace(struct dfg_state *state, const struct dfg_cluster *cluster,
                         enum dfg_filling filling)
{
    const struct dfg_member *fullest = dfg_fullest_voter(cluster, state->options);
    const struct dfg_member *named = dfg_first_without_room(cluster, state->options);

    state->reason = DFG_STILL_NOSPACE;
    if (!named) {
        explain_armed(state, cluster);
        return;
    }
    if (fullest && explain_filling(state, fullest, filling))
        named = fullest;
    else
        explain_member(state, named);
    if (dfg_member_has_quota(named) && named->seen.answered &&
        !dfg_has_nospace_alarm(cluster, named))
        dfg_say_more(
            state, "; the alarm was raised for %s, but %s must have room too before it is disarmed",
            cluster->alarms[0].name, named->name);
}
