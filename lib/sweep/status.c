#include "sweep/rehearsal.h"

#include "core/health.h"
#include "core/obstacles.h"
#include "etcd/keyspace.h"

#include <stdlib.h>
#include <string.h>

#define CROWDED_PERCENT 80
#define FEW_REVISIONS 100
/* Kubernetes keeps ten minutes at most, which a very busy cluster fills with half of this. */
#define TOO_MANY_REVISIONS 1000000

static void check_history(struct dfg_state *state)
{
    const struct dfg_history *history = dfg_find_history(state);

    if (!history)
        return;
    state->report->kept_revisions = history->kept;
    if (history->kept > TOO_MANY_REVISIONS ||
        (history->floor <= 1 && history->kept - history->keys >= FEW_REVISIONS))
        dfg_report_warn(
            state->report, state->options,
            "nobody seems to compact this cluster: it keeps %lld revisions for %lld keys, and no "
            "defragmentation frees those; set etcd's --auto-compaction-retention, or use run "
            "--compaction",
            (long long)history->kept, (long long)history->keys);
}

static enum defrag_code list_prefixes(struct dfg_state *state, struct defrag_error *err)
{
    struct defrag_report *report = state->report;
    struct dfg_prefix_tally tally = { 0 };
    struct dfg_scan scan = { .max_bytes = INT64_MAX,
                             .max_ms = state->options->deadline,
                             .tally = &tally };

    dfg_emit(state->options, DEFRAG_EVENT_STEP, NULL, "reading every key, to sum up the prefixes");
    if (dfg_keyspace_scan(&scan, &state->session, err) != DEFRAG_OK)
        return err->code;
    if (!scan.complete)
        return dfg_fail(err, DEFRAG_EFAILED, "--deadline passed before every key was read");
    dfg_prefixes_finish(&tally);
    memcpy(report->prefixes, tally.top, sizeof(report->prefixes));
    report->prefix_count = tally.count;
    report->live_keys = scan.keys;
    report->live_bytes = scan.bytes;
    return DEFRAG_OK;
}

static const struct dfg_member *most_crowded(const struct dfg_cluster *cluster, double *percent)
{
    const struct dfg_member *found = NULL;

    *percent = CROWDED_PERCENT;
    DFG_EACH_MEMBER (member, cluster) {
        double share = dfg_member_has_quota(member)
                           ? (double)member->seen.db_size * 100 / (double)member->quota
                           : 0;

        if (share > *percent) {
            *percent = share;
            found = member;
        }
    }
    return found;
}

static void state_the_cost(struct dfg_state *state)
{
    size_t voters = dfg_cluster_voters(state->cluster);

    if (state->options->local ||
        (state->cluster->loopback_only && dfg_count_available(state->cluster) < voters))
        dfg_hint(state->why, "Run this on each node, one node at a time:");
    else if (voters == 1)
        dfg_hint(state->why, "With one member, every client stalls meanwhile. To go ahead:");
    else if (voters == 2)
        dfg_hint(state->why, "With two members, there is none to spare meanwhile. To go ahead:");
    else
        dfg_hint(state->why, "This takes one member at a time, and the leader last:");
}

static void advise_on_nospace(struct dfg_state *state, const struct dfg_rehearsal *play)
{
    bool handed_on =
        play->progress.disarmed || !dfg_first_without_room(&play->cluster, state->options);

    if (dfg_cluster_nospace(&play->cluster) && !handed_on) {
        dfg_explain_nospace(state, &play->cluster, play->filling);
        return;
    }
    dfg_fail(state->why, DEFRAG_ENOSPACE, "the cluster is read-only (NOSPACE), %s",
             play->progress.turns == 0 ? "though there is room: the alarm only needs disarming"
             : play->filling == DFG_PERHAPS_STALE
                 ? "and a defragmentation may make room, as it was just compacted"
                 : "and a defragmentation will make room");
    state->reason = DFG_STILL_NOSPACE;
    if (play->progress.turns > 0)
        state_the_cost(state);
    else
        dfg_hint(state->why, "This does it:");
    dfg_suggest_run(state, state->options->auto_disalarm ? "" : " --auto-disalarm");
}

static void advise_on_crowding(struct dfg_state *state, const struct dfg_member *member,
                               int percent)
{
    int64_t reclaimable = member->seen.db_size - dfg_member_in_use(member);
    bool worth_it = reclaimable > member->seen.db_size / 10;

    dfg_fail(state->why, DEFRAG_OK, "healthy, but %s is at %d%% of its quota, with %s to reclaim",
             member->name, percent, worth_it ? DFG_SIZE(reclaimable) : "little");
    if (!worth_it) {
        dfg_hint(state->why, "See what fills the store:");
        dfg_suggest(state->why, state->options, "status --prefixes");
    } else if (member->learner) {
        dfg_hint_at_learner(state->why, member);
    } else {
        state_the_cost(state);
        dfg_suggest_run(state, " --all");
    }
}

static void advise_when_healthy(struct dfg_state *state, const struct dfg_rehearsal *play)
{
    double percent = 0;
    const struct dfg_member *crowded = most_crowded(state->cluster, &percent);
    int64_t reclaimable = 0;

    dfg_cluster_reclaimed(&reclaimable, &play->cluster);
    state->reason = DFG_HEALTHY_CLUSTER;
    if (play->progress.turns > 0) {
        dfg_fail(state->why, DEFRAG_OK, "healthy, with %s to reclaim on %s", DFG_SIZE(reclaimable),
                 dfg_members_words((size_t)play->progress.turns).text);
        state_the_cost(state);
        dfg_suggest_run(state, "");
    } else if (crowded) {
        advise_on_crowding(state, crowded, (int)percent);
    } else {
        dfg_say_nothing_is_due(state);
        dfg_fail(state->why, DEFRAG_OK, "healthy; %s", state->why->message);
    }
}

/* The command that we suggest has the flags that a small or unseen cluster needs. */
static struct defrag_options as_suggested(const struct dfg_state *state, bool unreached)
{
    struct defrag_options options = *state->options;

    if (options.min_available == DFG_UNKNOWN)
        options.min_available = 0;
    options.lock = !options.local && !unreached;
    options.allow_unsafe_version = options.auto_disalarm = true;
    options.max_pause = DFG_UNKNOWN;
    options.compaction = false;
    return options;
}

static void advise(struct dfg_state *state)
{
    struct dfg_cluster *cluster = state->cluster;
    struct defrag_options strict = *state->options;
    bool nospace = dfg_cluster_nospace(cluster);

    strict.min_available = DFG_UNKNOWN;
    state->reason = dfg_check_alarms(cluster, state->why);
    if (!state->reason)
        state->reason = dfg_check_health(cluster, &strict, state->why);

    bool unreached =
        state->reason == DFG_CLUSTER_NOT_HEALTHY && cluster->loopback_only && !strict.local;
    if (state->reason && nospace && !unreached) {
        dfg_append(state->why->message, sizeof(state->why->message),
                   "; the cluster is also read-only (NOSPACE)");
        state->why->code = DEFRAG_ENOSPACE;
    }
    if (state->reason && !(nospace && unreached))
        return;

    struct defrag_options suggested = as_suggested(state, unreached);
    struct dfg_rehearsal *play = dfg_rehearse(state, &suggested);
    if (!play) {
        dfg_fail_memory(state->why);
    } else if (play->last.kind != DFG_STEP_DONE) {
        *state->why = play->why;
        state->reason = play->last.reason;
        state->why->code = nospace ? DEFRAG_ENOSPACE : DEFRAG_OK;
        if (nospace)
            dfg_append(state->why->message, sizeof(state->why->message),
                       "; the cluster is read-only (NOSPACE)");
    } else if (nospace) {
        advise_on_nospace(state, play);
    } else {
        advise_when_healthy(state, play);
    }
    free(play);
}

void dfg_status(struct dfg_state *state)
{
    struct defrag_error err;
    double percent = 0;

    state->report->attention = most_crowded(state->cluster, &percent) != NULL;
    DFG_EACH_MEMBER (member, state->cluster)
        if (member->learner && member->seen.health < DFG_CONNECTED)
            dfg_report_warn(state->report, state->options, "the learner %s is %s: %s", member->name,
                            dfg_health_name(member->seen.health), member->seen.problem);
    check_history(state);
    advise(state);
    if (!state->options->prefixes || list_prefixes(state, &err) == DEFRAG_OK)
        return;
    if (state->why->code != DEFRAG_OK) {
        dfg_report_warn(state->report, state->options, "%s", err.message);
        return;
    }
    *state->why = err;
    state->reason = DFG_UNREACHABLE_CLUSTER;
}
