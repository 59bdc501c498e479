/* Asks for step after step on a copy of the cluster, and assumes that each works. */
#include "core/dry_run.h"

struct trial {
    struct dfg_dry_run *run;
    struct dfg_cluster *cluster;
    struct dfg_progress *progress;
    const struct dfg_sweep_settings *settings;
};

static void inflight_cleared(const struct trial *trial)
{
    trial->cluster->inflight.present = false;
}

static void locked(const struct trial *trial)
{
    trial->progress->lease = 1;
}

static void saved(const struct trial *trial)
{
    trial->progress->snapshot_saved = true;
}

static void events_deleted(const struct trial *trial)
{
    trial->progress->events_deleted = true;
}

static void compacted(const struct trial *trial)
{
    trial->run->compact_to = dfg_compaction_target(trial->cluster, trial->settings);
    dfg_note_compaction(trial->cluster, trial->progress);
    trial->progress->caller_agreed = true;
}

static void refreshed(const struct trial *trial)
{
    trial->run->doubts_sizes = trial->progress->refreshed = true;
}

static void handed_over(const struct trial *trial)
{
    trial->cluster->leader = trial->run->last.successor->id;
    trial->progress->handovers++;
}

static void defragmented(const struct trial *trial)
{
    struct dfg_member *member = dfg_cluster_find(trial->cluster, trial->run->last.member->id);

    member->record.outcome = DEFRAG_DEFRAGMENTED;
    member->record.order = ++trial->progress->touched;
    member->seen.db_size = member->seen.in_use =
        dfg_size_after(trial->cluster, member, trial->settings);
}

static void disarmed(const struct trial *trial)
{
    struct dfg_cluster *cluster = trial->cluster;
    size_t kept = 0;

    for (size_t i = 0; i < cluster->alarm_count; i++)
        if (!dfg_may_disarm(cluster, &cluster->alarms[i]))
            cluster->alarms[kept++] = cluster->alarms[i];
    cluster->alarm_count = kept;
    trial->progress->disarmed = true;
}

/* Returns false for a step that ends the dry run. */
static bool assume_step(struct dfg_dry_run *run, const struct dfg_sweep_settings *settings)
{
    static void (*const assume[])(const struct trial *) = {
#define ROW(name, shown_as, traits, take, assumed) [name] = (assumed),
        DFG_STEPS(ROW)
#undef ROW
    };

    if (!assume[run->last.kind])
        return false;
    assume[run->last.kind](&(struct trial){ run, &run->cluster, &run->progress, settings });
    return true;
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
