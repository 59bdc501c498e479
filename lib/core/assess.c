/* Marks each member as due, or as skipped with a reason. */
#include "core/assess.h"

#include "core/cluster.h"
#include "core/forecast.h"
#include "util/text.h"

#include <string.h>

#define SEPARATORS ", "
/* A foretold size is within this many per cent of the real one. */
#define FORETOLD_WITHIN 2
/* A file with less than this many per cent free is taken to have just been defragmented. */
#define PACKED_WITHIN 5
#define REST_ABOVE (2 * DFG_SECOND)
#define LONGEST_REST (30 * DFG_SECOND)

static size_t next_word(const char **list)
{
    *list += strspn(*list, SEPARATORS);
    return strcspn(*list, SEPARATORS);
}

static bool is_selected(const struct dfg_member *member, const char *list)
{
    for (size_t length; list && (length = next_word(&list)) > 0; list += length)
        if (dfg_member_is_called(member, list, length))
            return true;
    return !list;
}

enum defrag_code dfg_check_selection(const struct dfg_cluster *cluster,
                                     const struct dfg_sweep_settings *settings,
                                     struct defrag_error *err)
{
    const char *list = settings->members;

    for (size_t length; list && (length = next_word(&list)) > 0; list += length) {
        bool found = false;

        DFG_EACH_MEMBER (member, cluster)
            found |= dfg_member_is_called(member, list, length);
        if (found)
            continue;
        dfg_fail(err, DEFRAG_EFAILED, "--member: there is no member \"%.*s\"", (int)length, list);
        dfg_hint(err, "The members are:");
        DFG_EACH_MEMBER (member, cluster)
            dfg_hint(err, "  %s (%s)", member->name, member->id_text);
        return err->code;
    }
    return DEFRAG_OK;
}

enum defrag_code dfg_check_reviewed(const struct dfg_cluster *cluster,
                                    const struct dfg_sweep_settings *settings,
                                    struct defrag_error *err)
{
    const struct dfg_reviewed *reviewed = &settings->reviewed;
    bool read_only = reviewed->members && dfg_cluster_nospace(cluster);

    if ((reviewed->cluster_id && reviewed->cluster_id != cluster->id) ||
        (reviewed->member_id && !dfg_cluster_find(cluster, reviewed->member_id)))
        dfg_fail(err, DEFRAG_EINVAL, "the plan was made for another cluster than this one, %s",
                 cluster->id_text);
    else if (read_only && !reviewed->rescue)
        dfg_fail(err, DEFRAG_ENOSPACE,
                 "the cluster has become read-only (NOSPACE) since the plan was made");
    else if (read_only && settings->delete_events && cluster->revision > settings->compact_at_most)
        dfg_fail(err, DEFRAG_EINVAL,
                 "the cluster has changed since the plan was made, so deleting Events would "
                 "discard revisions that it did not show");
    else
        return DEFRAG_OK;
    return dfg_hint(err, "Nothing was touched. Make a new plan.");
}

bool dfg_member_is_due(const struct dfg_member *member)
{
    return member->record.outcome == DEFRAG_PENDING && dfg_reason_is_due(member->record.reason);
}

bool dfg_member_is_spared(const struct dfg_member *member)
{
    return member->record.reason == DFG_KILLED_IN_PAUSE ||
           member->record.reason == DFG_RECENT_HANDOVER;
}

int64_t dfg_room_limit(const struct dfg_member *member, const struct dfg_sweep_settings *settings)
{
    double limit = (double)member->quota * settings->disalarm_threshold;

    return member->quota == DFG_NO_QUOTA || limit >= (double)INT64_MAX ? INT64_MAX : (int64_t)limit;
}

bool dfg_is_above_guard(const struct dfg_member *member, int64_t size,
                        const struct dfg_sweep_settings *settings)
{
    return settings->guard_above && member->seen.answered && dfg_member_has_quota(member) &&
           dfg_above_share(size, member->quota, settings->guard_above);
}

bool dfg_is_over_limit(const struct dfg_member *member, const struct dfg_sweep_settings *settings)
{
    return member->quota != DFG_UNKNOWN &&
           (member->seen.db_size > dfg_room_limit(member, settings) || dfg_member_at_quota(member));
}

const struct dfg_member *dfg_first_without_room(const struct dfg_cluster *cluster,
                                                const struct dfg_sweep_settings *settings)
{
    const struct dfg_member *unknown = NULL;

    DFG_EACH_MEMBER (member, cluster) {
        if (member->unseen || !member->started)
            continue;
        if (member->seen.answered && dfg_is_over_limit(member, settings))
            return member;
        if (!unknown && (!member->seen.answered || member->quota == DFG_UNKNOWN))
            unknown = member;
    }
    return unknown;
}

static bool is_surely_above(int64_t foretold, int64_t limit)
{
    return foretold - foretold / 100 * FORETOLD_WITHIN > limit;
}

bool dfg_compaction_is_futile(const struct dfg_cluster *cluster,
                              const struct dfg_sweep_settings *settings)
{
    if (!settings->compaction || !cluster->foretold.known || !dfg_cluster_nospace(cluster))
        return false;
    DFG_EACH_MEMBER (member, cluster)
        if (member->seen.answered && dfg_member_has_quota(member) &&
            is_surely_above(cluster->foretold.as_asked, dfg_room_limit(member, settings)))
            return true;
    return false;
}

/* Whether a writer would take data of that size above the guard's threshold, while every voter in
 * turn copies it. */
static bool outruns_sweep(const struct dfg_cluster *cluster, const struct dfg_member *member,
                          int64_t size, const struct dfg_sweep_settings *settings)
{
    double seconds = (double)dfg_forecast_for(cluster, member, size).pause_ms / DFG_SECOND *
                     (double)dfg_cluster_voters(cluster);
    double room = (double)member->quota * (double)settings->guard_above / 100 - (double)size;

    return settings->guard_growth * seconds > room;
}

bool dfg_wants_compaction(const struct dfg_cluster *cluster,
                          const struct dfg_sweep_settings *settings)
{
    if (!settings->compaction || dfg_compaction_is_futile(cluster, settings))
        return false;
    DFG_EACH_MEMBER (member, cluster) {
        int64_t left =
            cluster->foretold.known ? cluster->foretold.as_is : dfg_member_in_use(member);

        if (member->learner || !member->seen.answered || !dfg_member_has_quota(member))
            continue;
        if (dfg_is_above_guard(member, left, settings) ||
            (settings->guard_growth > 0 && outruns_sweep(cluster, member, left, settings)) ||
            (dfg_cluster_full(cluster) && left > dfg_room_limit(member, settings)))
            return true;
    }
    return !settings->guard_above;
}

int64_t dfg_size_after(const struct dfg_cluster *cluster, const struct dfg_member *member,
                       const struct dfg_sweep_settings *settings)
{
    if (!cluster->foretold.known)
        return dfg_member_in_use(member);
    return dfg_wants_compaction(cluster, settings) ? cluster->foretold.as_asked
                                                   : cluster->foretold.as_is;
}

bool dfg_wants_contents(const struct dfg_cluster *cluster,
                        const struct dfg_sweep_settings *settings)
{
    if (!dfg_cluster_full(cluster))
        return false;
    DFG_EACH_MEMBER (member, cluster) {
        /* A defragmentation fills its pages to 90%, so full ones can grow. */
        int64_t at_worst = dfg_member_in_use(member) + dfg_member_in_use(member) / 9;

        if (!member->learner && member->seen.answered && dfg_member_has_quota(member) &&
            at_worst > dfg_room_limit(member, settings))
            return true;
    }
    return settings->delete_events && dfg_cluster_nospace(cluster);
}

/* Whether a defragmentation is known to leave the member over its limit. The size in use cannot
 * tell: it may be stale, and counts pages that are half empty. */
static bool would_stay_full(const struct dfg_cluster *cluster, const struct dfg_member *member,
                            const struct dfg_sweep_settings *settings)
{
    int64_t limit = dfg_room_limit(member, settings);
    int64_t expected = dfg_size_after(cluster, member, settings);

    if (expected <= limit)
        return false;
    DFG_EACH_MEMBER (peer, cluster)
        if (peer->record.outcome == DEFRAG_DEFRAGMENTED)
            return peer->record.size_after == DFG_UNKNOWN || peer->record.size_after > limit;
    return cluster->foretold.known && is_surely_above(expected, limit);
}

static enum dfg_reason judge_sizes(const struct dfg_cluster *cluster,
                                   const struct dfg_member *member,
                                   const struct dfg_sweep_settings *settings)
{
    enum dfg_reason verdict =
        dfg_rule_judge(&settings->rule, member->seen.db_size,
                       dfg_size_after(cluster, member, settings), member->quota);

    if (!dfg_cluster_full(cluster))
        return verdict;
    if (member->quota == DFG_UNKNOWN)
        return settings->lock ? DFG_QUOTA_UNKNOWN : verdict;
    if (!dfg_is_over_limit(member, settings))
        return dfg_reason_is_due(verdict) && settings->lock ? DFG_NEEDS_LOCK : verdict;
    if (!would_stay_full(cluster, member, settings))
        return DFG_DUE_NOSPACE;
    return dfg_reason_is_due(verdict) ? verdict : DFG_WOULD_STAY_FULL;
}

bool dfg_died_in_pause(const struct dfg_cluster *cluster, const struct dfg_member *member)
{
    const struct dfg_marker *key = &cluster->inflight;
    int64_t started_then = key->defrags.started_at, started_now = member->seen.defrags.started_at;

    if (!key->present || key->member != member->id || member->seen.health != DEFRAG_HEALTHY ||
        member->seen.db_size < key->size)
        return false;
    return key->size > 0 &&
           (started_then && started_now ? started_then != started_now : key->broke);
}

/* Why a routine run leaves a member that is due, or DFG_NO_REASON. */
static enum dfg_reason reason_to_spare(const struct dfg_cluster *cluster,
                                       const struct dfg_progress *progress,
                                       const struct dfg_member *member,
                                       const struct dfg_sweep_settings *settings)
{
    bool hands_over =
        member->id == cluster->leader && settings->move_leader && dfg_cluster_voters(cluster) > 1;

    if (settings->members || dfg_cluster_full(cluster))
        return DFG_NO_REASON;
    if (member->killed)
        return DFG_KILLED_IN_PAUSE;
    if (dfg_is_above_guard(member, member->seen.db_size, settings))
        return DFG_NO_REASON; /* Leases that live longer do less harm than NOSPACE. */
    return hands_over && cluster->handover.present && progress->handovers == 0 ? DFG_RECENT_HANDOVER
                                                                               : DFG_NO_REASON;
}

static enum dfg_reason judge(const struct dfg_cluster *cluster, const struct dfg_progress *progress,
                             const struct dfg_member *member,
                             const struct dfg_sweep_settings *settings)
{
    if (member->learner)
        return DFG_LEARNER;
    if (member->gone)
        return DFG_MEMBER_GONE;
    if (!is_selected(member, settings->members) || !is_selected(member, settings->reviewed.members))
        return DFG_NOT_SELECTED;
    if (!member->seen.answered)
        return DFG_UNHEALTHY;

    enum dfg_reason verdict = judge_sizes(cluster, member, settings);
    if (!dfg_reason_is_due(verdict))
        return verdict;
    if (member->seen.health != DEFRAG_HEALTHY)
        return DFG_UNHEALTHY;

    enum dfg_reason spared = reason_to_spare(cluster, progress, member, settings);
    return spared ? spared : verdict;
}

/* A rule such as --all holds for a peer even after its turn, but its file then has nothing free. */
static bool is_awaited(const struct dfg_cluster *cluster, const struct dfg_progress *progress,
                       const struct dfg_member *peer, const struct dfg_sweep_settings *settings)
{
    int64_t size_after = dfg_size_after(cluster, peer, settings);
    enum dfg_reason reason = judge(cluster, progress, peer, settings);
    bool always_holds = reason == DFG_DUE_ALL || reason == DFG_DUE_EXPRESSION;

    return dfg_reason_is_due(reason) &&
           (!always_holds ||
            !dfg_above_share(size_after, peer->seen.db_size, 100 - PACKED_WITHIN)) &&
           dfg_forecast_for(cluster, peer, size_after).pause_ms <=
               dfg_pause_limit(cluster, settings);
}

static bool is_left_to_its_node(const struct dfg_member *member,
                                const struct dfg_progress *progress)
{
    return member->remote && !member->learner && !member->gone &&
           !(progress->turn.stands_in && progress->turn.member == member->id);
}

/* --min-available lets us pass an unhealthy member by, but not the one that we were sent for. */
static bool stays_pending(const struct dfg_member *member,
                          const struct dfg_sweep_settings *settings)
{
    if (member->record.reason != DFG_UNHEALTHY)
        return dfg_reason_is_due(member->record.reason);
    return settings->min_available == DFG_UNKNOWN || settings->members || settings->local ||
           member->seen.health == DEFRAG_FROZEN;
}

static void note_sizes(struct dfg_member *member, struct dfg_progress *progress)
{
    struct dfg_record *record = &member->record;

    if (!member->seen.answered)
        return;
    if (progress->watching_sizes && member->seen.db_size < record->size_before)
        progress->shrunk = member->id;
    if (member->remote && member->seen.db_size < record->size_before) {
        record->had_turn = true;
        progress->turn.finished = member->id;
    }
    record->size_before = member->seen.db_size;
    record->in_use_before = member->seen.in_use;
}

void dfg_assess(struct dfg_cluster *cluster, struct dfg_progress *progress,
                const struct dfg_sweep_settings *settings)
{
    DFG_EACH_MEMBER (member, cluster)
        if (member->record.outcome == DEFRAG_DEFRAGMENTED &&
            member->record.size_after == DFG_UNKNOWN)
            member->record.size_after = member->seen.db_size;

    DFG_EACH_MEMBER (member, cluster) {
        struct dfg_record *record = &member->record;

        if (record->order > 0)
            continue;
        if (progress->handovers == 0)
            record->was_leader = member->id == cluster->leader;
        note_sizes(member, progress);
        member->killed |= member->killed_revision || dfg_died_in_pause(cluster, member);
        record->awaited = member->remote && is_awaited(cluster, progress, member, settings);
        if (is_left_to_its_node(member, progress))
            record->reason = DFG_NOT_LOCAL;
        else if (record->reason != DFG_ALREADY_DONE)
            record->reason = judge(cluster, progress, member, settings);
        record->outcome = stays_pending(member, settings) ? DEFRAG_PENDING : DEFRAG_SKIPPED;
        record->forecast =
            dfg_member_is_due(member)
                ? dfg_forecast_for(cluster, member, dfg_size_after(cluster, member, settings))
                : (struct dfg_forecast){ 0 };
    }
}

int64_t dfg_rest_after(int64_t pause_ms, const struct dfg_cluster *cluster,
                       const struct dfg_sweep_settings *settings)
{
    if (settings->wait_between_defrags != DFG_UNKNOWN)
        return settings->wait_between_defrags;
    if (pause_ms <= REST_ABOVE || dfg_cluster_nospace(cluster))
        return 0;
    return pause_ms < LONGEST_REST ? pause_ms : LONGEST_REST;
}

int64_t dfg_pause_limit(const struct dfg_cluster *cluster,
                        const struct dfg_sweep_settings *settings)
{
    if (settings->max_pause != DFG_UNKNOWN)
        return settings->max_pause;
    /* No pause is worse than staying read-only. */
    return cluster->usual_max_pause && !dfg_cluster_full(cluster) ? cluster->usual_max_pause
                                                                  : INT64_MAX;
}

static bool is_in_doubt(const struct dfg_cluster *cluster, const struct dfg_member *member,
                        const struct dfg_sweep_settings *settings)
{
    const struct dfg_record *record = &member->record;

    if (record->order > 0)
        return false;
    if (record->reason == DFG_BELOW_THRESHOLD || record->reason == DFG_QUOTA_UNKNOWN)
        return dfg_rule_could_turn(&settings->rule, member->seen.db_size, member->quota);
    return record->forecast.basis != DEFRAG_BASIS_PEER_MEASURED &&
           record->forecast.pause_ms > dfg_pause_limit(cluster, settings);
}

bool dfg_sizes_in_doubt(const struct dfg_cluster *cluster,
                        const struct dfg_sweep_settings *settings)
{
    DFG_EACH_MEMBER (member, cluster)
        if (is_in_doubt(cluster, member, settings))
            return true;
    return dfg_short_of_disk(cluster) != NULL;
}
