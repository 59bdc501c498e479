/* Asks for step after step on a copy of the cluster, and assumes that each works. */
#include "core/dry_run.h"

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

static void assume_defragmented(struct dfg_dry_run *dry_run,
                                const struct dfg_sweep_settings *settings)
{
    struct dfg_member *member = dfg_cluster_find(&dry_run->cluster, dry_run->last.member->id);

    member->record.outcome = DEFRAG_DEFRAGMENTED;
    member->record.order = ++dry_run->progress.touched;
    member->seen.db_size = member->seen.in_use =
        dfg_size_after(&dry_run->cluster, member, settings);
}

/* Returns false for a step that ends the dry run. */
static bool assume_step(struct dfg_dry_run *dry_run, const struct dfg_sweep_settings *settings)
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
    case DFG_STEP_DELETE_EVENTS:
        dry_run->progress.events_deleted = true;
        return true;
    case DFG_STEP_COMPACT:
        dry_run->compact_to = dfg_compaction_target(&dry_run->cluster, settings);
        dfg_note_compaction(&dry_run->cluster, &dry_run->progress);
        dry_run->progress.caller_agreed = true;
        return true;
    case DFG_STEP_REFRESH:
        dry_run->doubts_sizes = dry_run->progress.refreshed = true;
        return true;
    case DFG_STEP_HAND_OVER:
        assume_handed_over(dry_run);
        return true;
    case DFG_STEP_DEFRAGMENT:
        assume_defragmented(dry_run, settings);
        return true;
    case DFG_STEP_DISARM:
        assume_disarmed(dry_run);
        return true;
    default:
        return false;
    }
}

void dfg_dry_run(struct dfg_dry_run *out, const struct dfg_cluster *cluster,
                 const struct dfg_sweep_settings *settings)
{
    *out = (struct dfg_dry_run){
        .cluster = *cluster,
        .progress = { .authorised = true,
                      .probed_twice = true,
                      .caller_agreed = true,
                      .surveyed = true,
                      .began_read_only = dfg_cluster_nospace(cluster) },
    };
    do {
        dfg_assess(&out->cluster, &out->progress, settings);
        out->last = dfg_next_step(&out->cluster, &out->progress, settings);
    } while (assume_step(out, settings));
}

bool dfg_dry_run_has_work(const struct dfg_dry_run *dry_run)
{
    return dry_run->progress.touched > 0 || dry_run->compact_to || dry_run->progress.disarmed;
}

const struct dfg_cluster *dfg_cluster_to_warn_of(const struct dfg_cluster *cluster,
                                                 const struct dfg_dry_run *dry_run)
{
    return dry_run->compact_to && !cluster->foretold.known ? cluster : &dry_run->cluster;
}
