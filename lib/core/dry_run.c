/* Asks for step after step on a copy of the cluster, and assumes that each works. */
#include "core/dry_run.h"

static bool may_be_history(enum dfg_filling filling)
{
    return filling == DFG_HISTORY || filling == DFG_HISTORY_OR_STALE ||
           filling == DFG_HISTORY_AND_DATA || filling == DFG_FILLING_UNKNOWN;
}

/* Where the in-use sizes may fall, assume that they do, so that a plan shows all that may happen.
 */
static void assume_fresh_sizes(struct dfg_dry_run *dry_run, int64_t live_bytes,
                               const struct dfg_sweep_settings *settings)
{
    bool stale = dry_run->filling == DFG_STALE_SIZES || dry_run->filling == DFG_PERHAPS_STALE;

    dry_run->doubts_sizes = true;
    dry_run->progress.refreshed = dry_run->progress.sizes_fresh = true;
    if (!stale && !(may_be_history(dry_run->filling) && dry_run->progress.compacted))
        return;
    dry_run->assumed_sizes = true;
    DFG_EACH_MEMBER (member, &dry_run->cluster) {
        int64_t limit = dfg_member_has_quota(member) ? dfg_room_limit(member, settings) : INT64_MAX;
        int64_t guess = live_bytes != DFG_UNKNOWN && live_bytes < limit ? live_bytes : limit;

        if (member->seen.answered && guess < member->seen.in_use)
            member->seen.in_use = guess;
    }
}

static void assume_disarmed(struct dfg_dry_run *dry_run)
{
    struct dfg_cluster *cluster = &dry_run->cluster;
    size_t kept = 0;

    for (size_t i = 0; i < cluster->alarm_count; i++)
        if (!dfg_may_disarm(cluster, &cluster->alarms[i]))
            cluster->alarms[kept++] = cluster->alarms[i];
    cluster->alarm_count = kept;
    dry_run->progress.disarmed = true;
}

static void assume_handed_over(struct dfg_dry_run *dry_run)
{
    dry_run->cluster.leader = dry_run->last.successor->id;
    dry_run->progress.handovers++;
}

static void assume_defragmented(struct dfg_dry_run *dry_run)
{
    struct dfg_member *member = dfg_cluster_find(&dry_run->cluster, dry_run->last.member->id);

    member->record.outcome = DEFRAG_DEFRAGMENTED;
    member->record.order = ++dry_run->progress.touched;
    member->seen.db_size = dfg_member_in_use(member);
}

/* Returns false for a step that ends the dry run. */
static bool assume_step(struct dfg_dry_run *dry_run, int64_t live_bytes,
                        const struct dfg_sweep_settings *settings)
{
    switch (dry_run->last.kind) {
    case DFG_STEP_CLEAR_INFLIGHT:
        dry_run->cluster.inflight.present = false;
        return true;
    case DFG_STEP_LOCK:
        dry_run->progress.lease = 1;
        return true;
    case DFG_STEP_SNAPSHOT:
        dry_run->progress.snapshot_saved = true;
        return true;
    case DFG_STEP_COMPACT:
        dry_run->compact_to = dfg_compaction_target(&dry_run->cluster, settings);
        dry_run->progress.compacted = true;
        return true;
    case DFG_STEP_REFRESH:
        assume_fresh_sizes(dry_run, live_bytes, settings);
        return true;
    case DFG_STEP_HAND_OVER:
        assume_handed_over(dry_run);
        return true;
    case DFG_STEP_DEFRAGMENT:
        assume_defragmented(dry_run);
        return true;
    case DFG_STEP_DISARM:
        assume_disarmed(dry_run);
        return true;
    default:
        return false;
    }
}

void dfg_dry_run(struct dfg_dry_run *out, const struct dfg_cluster *cluster,
                 const struct dfg_sweep_settings *settings, enum dfg_filling filling,
                 int64_t live_bytes)
{
    *out = (struct dfg_dry_run){
        .cluster = *cluster,
        .progress = { .authorised = true, .probed_twice = true, .caller_agreed = true },
        .filling = filling
    };
    do {
        dfg_assess(&out->cluster, &out->progress, settings);
        out->last = dfg_next_step(&out->cluster, &out->progress, settings);
    } while (assume_step(out, live_bytes, settings));
}

bool dfg_dry_run_has_work(const struct dfg_dry_run *dry_run)
{
    return dry_run->progress.touched > 0 || dry_run->compact_to || dry_run->progress.disarmed;
}

bool dfg_room_is_uncertain(const struct dfg_dry_run *dry_run,
                           const struct dfg_sweep_settings *settings)
{
    bool keys_fit = dry_run->filling == DFG_STALE_SIZES || dry_run->filling == DFG_HISTORY ||
                    dry_run->filling == DFG_HISTORY_OR_STALE;

    return dry_run->assumed_sizes &&
           (!keys_fit || (dry_run->compact_to && settings->keep_revisions > 0));
}

const struct dfg_cluster *dfg_cluster_to_warn_of(const struct dfg_cluster *cluster,
                                                 const struct dfg_dry_run *dry_run)
{
    return dry_run->assumed_sizes || dry_run->compact_to ? cluster : &dry_run->cluster;
}
