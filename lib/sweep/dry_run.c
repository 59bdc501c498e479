#include "sweep/dry_run.h"

#include <stdlib.h>

static bool may_be_history(enum dfg_filling filling)
{
    return filling == DFG_HISTORY || filling == DFG_HISTORY_OR_STALE ||
           filling == DFG_HISTORY_AND_DATA || filling == DFG_FILLING_UNKNOWN;
}

/* Where the in-use sizes may fall, assume that they do, so that a plan shows all that may happen.
 */
static void assume_fresh_sizes(struct dfg_rehearsal *play, int64_t live_bytes,
                               const struct defrag_options *options)
{
    bool stale = play->filling == DFG_STALE_SIZES || play->filling == DFG_PERHAPS_STALE;

    play->doubts_sizes = true;
    play->progress.refreshed = play->progress.sizes_fresh = true;
    if (!stale && !(may_be_history(play->filling) && play->progress.compacted))
        return;
    play->assumed_sizes = true;
    DFG_EACH_MEMBER (member, &play->cluster) {
        int64_t limit = dfg_member_has_quota(member) ? dfg_room_limit(member, options) : INT64_MAX;
        int64_t guess = live_bytes != DFG_UNKNOWN && live_bytes < limit ? live_bytes : limit;

        if (member->seen.answered && guess < member->seen.in_use)
            member->seen.in_use = guess;
    }
}

static void assume_disarmed(struct dfg_rehearsal *play)
{
    struct dfg_cluster *cluster = &play->cluster;
    size_t kept = 0;

    for (size_t i = 0; i < cluster->alarm_count; i++)
        if (!dfg_may_disarm(cluster, &cluster->alarms[i]))
            cluster->alarms[kept++] = cluster->alarms[i];
    cluster->alarm_count = kept;
    play->progress.disarmed = true;
}

static void assume_handed_over(struct dfg_rehearsal *play)
{
    play->cluster.leader = play->last.successor->id;
    play->progress.handovers++;
}

static void assume_defragmented(struct dfg_rehearsal *play)
{
    struct dfg_member *member = dfg_cluster_find(&play->cluster, play->last.member->id);

    member->record.outcome = DFG_DEFRAGMENTED;
    member->record.turn = ++play->progress.turns;
    member->seen.db_size = dfg_member_in_use(member);
}

/* Returns false for a step that ends the rehearsal. */
static bool assume_step(struct dfg_rehearsal *play, int64_t live_bytes,
                        const struct defrag_options *options)
{
    switch (play->last.kind) {
    case DFG_STEP_CLEAR_INFLIGHT:
        play->cluster.inflight.present = false;
        return true;
    case DFG_STEP_LOCK:
        play->progress.lease = 1;
        return true;
    case DFG_STEP_COMPACT:
        play->compact_to = dfg_compaction_target(&play->cluster, options);
        play->progress.compacted = true;
        return true;
    case DFG_STEP_REFRESH:
        assume_fresh_sizes(play, live_bytes, options);
        return true;
    case DFG_STEP_HAND_OVER:
        assume_handed_over(play);
        return true;
    case DFG_STEP_DEFRAGMENT:
        assume_defragmented(play);
        return true;
    case DFG_STEP_DISARM:
        assume_disarmed(play);
        return true;
    default:
        return false;
    }
}

struct dfg_rehearsal *dfg_rehearse(struct dfg_state *state, const struct defrag_options *options,
                                   enum dfg_filling filling)
{
    struct dfg_rehearsal *play = calloc(1, sizeof(*play));

    if (!play)
        return NULL;
    play->filling = filling;
    play->cluster = *state->cluster;
    play->progress =
        (struct dfg_progress){ .authorised = true, .looked_twice = true, .announced = true };
    do {
        dfg_assess(&play->cluster, &play->progress, options);
        play->last = dfg_next_step(&play->cluster, &play->progress, options, &play->why);
    } while (assume_step(play, state->report->live_bytes, options));
    return play;
}

bool dfg_room_is_uncertain(const struct dfg_rehearsal *play, const struct defrag_options *options)
{
    bool keys_fit = play->filling == DFG_STALE_SIZES || play->filling == DFG_HISTORY ||
                    play->filling == DFG_HISTORY_OR_STALE;

    return play->assumed_sizes && (!keys_fit || (play->compact_to && options->keep_revisions > 0));
}

const struct dfg_cluster *dfg_cluster_to_warn_of(const struct dfg_state *state,
                                                 const struct dfg_rehearsal *play)
{
    return play->assumed_sizes || play->compact_to ? state->cluster : &play->cluster;
}
