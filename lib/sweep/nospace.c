/* Why a cluster is full, and the ways out. */
#include "sweep/advice.h"

#include "core/obstacles.h"
#include "etcd/keyspace.h"

#define SCAN_FOR (5 * DFG_SECOND)
/* Live data can occupy twice its bytes, once each key has had its share of headers. */
#define WORST_PACKING 2
#define BYTES_PER_KEY 64

/* The voter with the least room among those that a defragmentation may not bring under. */
static const struct dfg_member *tightest(const struct dfg_cluster *cluster,
                                         const struct defrag_options *options)
{
    const struct dfg_member *found = NULL;

    DFG_EACH_MEMBER (member, cluster)
        if (!member->learner && member->seen.answered && dfg_member_has_quota(member) &&
            dfg_member_in_use(member) > dfg_room_limit(member, options) &&
            (!found || member->quota < found->quota))
            found = member;
    return found;
}

enum dfg_filling dfg_diagnose(struct dfg_state *state)
{
    const struct dfg_member *member = tightest(state->cluster, state->options);
    struct defrag_error ignored;

    if (!member)
        return DFG_FREE_PAGES;

    const struct dfg_history *history = dfg_find_history(state);
    if (!history)
        return state->progress.compacted ? DFG_LIVE_DATA : DFG_PERHAPS_HISTORY;

    int64_t limit = dfg_room_limit(member, state->options);
    struct dfg_scan scan = { .max_bytes = limit, .max_ms = SCAN_FOR, .history = history };
    dfg_keyspace_scan(&scan, &state->session, &ignored);
    state->report->kept_revisions = history->kept;
    if (scan.complete) {
        state->report->live_bytes = scan.bytes;
        state->report->live_keys = scan.keys;
    }

    bool surely_fits =
        scan.complete && (scan.bytes + scan.keys * BYTES_PER_KEY) * WORST_PACKING <= limit;
    bool sizes_known = state->progress.sizes_fresh || state->progress.turns > 0;
    if (scan.bytes > limit)
        return DFG_LIVE_DATA;
    if (history->kept > 0 && (surely_fits || !scan.only_created))
        return surely_fits ? DFG_HISTORY : DFG_PERHAPS_HISTORY;
    if (sizes_known || history->floor <= 1)
        return DFG_LIVE_DATA;
    return surely_fits ? DFG_STALE_SIZES : DFG_PERHAPS_STALE;
}

#define SAY(state, ...)                                                                            \
    dfg_fail((state)->why, DEFRAG_ENOSPACE, "the cluster is read-only (NOSPACE): " __VA_ARGS__)

static void explain_history(struct dfg_state *state, const struct dfg_member *member, bool sure)
{
    const struct defrag_report *report = state->report;

    SAY(state, "%s is %sfull of history, so it needs a compaction", member->name,
        sure ? "" : "probably ");
    if (report->live_bytes != DFG_UNKNOWN)
        dfg_append(state->why->message, sizeof(state->why->message),
                   " (%s of its %s in use is live data)", DFG_SIZE(report->live_bytes),
                   DFG_SIZE(dfg_member_in_use(member)));
    dfg_hint(state->why,
             "This discards the old revisions, and watchers that are behind start afresh:");
    dfg_suggest_run(state, state->options->keep_revisions > 0 ? " --compaction --keep-revisions=0"
                                                              : " --compaction");
}

static void explain_live_data(struct dfg_state *state, const struct dfg_member *member)
{
    struct defrag_error *why = state->why;
    int64_t in_use = dfg_member_in_use(member);
    int64_t headroom = member->quota - in_use;
    int percent = (int)((double)in_use * 100 / (double)member->quota) + 1;
    char flags[64];

    SAY(state, "%s is full of live data, with %s in use of its %s quota and %s of headroom",
        member->name, DFG_SIZE(in_use), DFG_SIZE(member->quota),
        DFG_SIZE(headroom > 0 ? headroom : 0));
    dfg_hint(why,
             "Either raise the quota: restart each member in turn with --quota-backend-bytes=%lld, "
             "then:",
             (long long)(in_use > member->quota ? in_use : member->quota) * 2);
    dfg_suggest_run(state, "");
    if (percent < 100) {
        dfg_format(flags, sizeof(flags), " --disalarm-threshold=0.%02d", percent);
        dfg_hint(why, "Or accept that little headroom:");
        dfg_suggest_run(state, flags);
    } else {
        dfg_hint(why, "A higher --disalarm-threshold cannot help with so little headroom.");
    }
    dfg_hint(why, "Or see what fills the store, delete some with `etcdctl del --prefix PREFIX`, "
                  "and compact:");
    dfg_suggest(why, state->options, "status --prefixes");
    dfg_suggest_run(state, " --compaction");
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
    if (!state->options->auto_disalarm) {
        SAY(state, "every member has room, but --auto-disalarm is off");
        dfg_hint(state->why, "Disarm it with `etcdctl alarm disarm`, or:");
        dfg_suggest_run(state, " --auto-disalarm");
    } else if (state->options->local) {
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

void dfg_explain_nospace(struct dfg_state *state, const struct dfg_cluster *cluster,
                         enum dfg_filling filling)
{
    const struct dfg_member *tight = tightest(cluster, state->options);
    const struct dfg_member *member = dfg_first_without_room(cluster, state->options);

    state->reason = DFG_STILL_NOSPACE;
    if (!member) {
        explain_armed(state, cluster);
    } else if (tight && (filling == DFG_HISTORY || filling == DFG_PERHAPS_HISTORY)) {
        explain_history(state, tight, filling == DFG_HISTORY);
    } else if (tight && filling == DFG_LIVE_DATA) {
        explain_live_data(state, tight);
    } else if (!member->seen.answered) {
        SAY(state, "%s cannot be seen, and may be full too: %s", member->name,
            member->seen.problem);
        dfg_hint(state->why,
                 "Bring it back or remove it. If you know that it has room: etcdctl alarm disarm");
    } else if (member->quota == DFG_UNKNOWN) {
        explain_unknown_quota(state, member);
    } else if (member->learner) {
        explain_learner(state, member);
    } else if (member->record.outcome == DFG_DEFRAGMENTED) {
        explain_live_data(state, member);
    } else {
        explain_left_out(state, member);
    }
}
