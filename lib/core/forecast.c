/* Forecasts a member's pause and the disk that it needs, and when the quota will be reached. */
#include "core/forecast.h"

#include "core/last_sweep.h"

/* From small values on a network disk to large ones in memory. */
#define SLOW_RATE (25 * DFG_MIB)
#define FAST_RATE (800 * DFG_MIB)
/* A past pause that would mean copying faster than this was measured on less data. */
#define IMPOSSIBLE_RATE (2 * DFG_GIB)
/* One that was slower than this, and by so much, had more data or was held open by a backup. */
#define CRAWLING_RATE (5 * DFG_MIB)
#define CRAWLING_MARGIN (10 * DFG_SECOND)
#define FIXED_COST_MS 20
#define FILE_GROWTH_STEP (16 * DFG_MIB)
/* The fixed cost as an amount of data, so that a pause can be scaled by a ratio of sizes. */
#define FIXED_COST_BYTES (2 * DFG_MIB)
/* etcd copies this many keys in each transaction. The first needs new memory, which the later ones
 * use again, so it takes about this many times as long. */
#define KEYS_PER_BATCH 10000
#define FIRST_BATCH_WEIGHT 3
/* A slow disk, or history among the keys, makes that saving smaller. So we count on no more. */
#define LEAST_SHARE 0.75
/* A pause on less data than this is mostly fixed cost, and says nothing about a large store. */
#define TINY_STORE (4 * DFG_MIB)
#define SMALL_STORE (16 * DFG_MIB)
/* How many times their data partly filled pages can take up. */
#define MAX_SPARSENESS 3

#define DAY_SECONDS INT64_C(86400)
#define HORIZON_SECONDS (3650 * DAY_SECONDS)

static int64_t ms_at(int64_t bytes, int64_t rate)
{
    return bytes / (rate / DFG_SECOND);
}

static bool is_plausible(int64_t pause_ms, int64_t live)
{
    return pause_ms != DFG_UNKNOWN && pause_ms >= ms_at(live, IMPOSSIBLE_RATE) &&
           pause_ms <= CRAWLING_MARGIN + ms_at(live, CRAWLING_RATE);
}

/* The size in use counts whole pages. The same data takes up the least just after a
 * defragmentation, and the most just before one. Returns that most. */
static int64_t sparse_size(const struct dfg_past_defrag *past)
{
    bool was_stale = past->in_use_before > MAX_SPARSENESS * past->in_use_after;

    return was_stale || past->in_use_before < past->in_use_after ? past->in_use_after
                                                                 : past->in_use_before;
}

/* The work of a defragmentation, as an amount of data. */
static double work_for(int64_t size, double batch)
{
    double first_batch = batch < (double)size ? batch : (double)size;

    return FIXED_COST_BYTES + (double)size + (FIRST_BATCH_WEIGHT - 1) * first_batch;
}

/* keys is today's number, or 0 if that is unknown. */
static double growth_of_work(int64_t then, int64_t live, int64_t keys)
{
    double batch = keys > 0 ? (double)live / (double)keys * KEYS_PER_BATCH : 0;
    double growth = work_for(live, batch) / work_for(then, batch);
    double least = LEAST_SHARE * work_for(live, 0) / work_for(then, 0);

    return growth > least ? growth : least;
}

/* A past pause, scaled to today's size in use. Returns DFG_UNKNOWN if it is no guide. */
static int64_t scaled_pause(const struct dfg_past_defrag *past, int64_t live, int64_t keys)
{
    if (!past || !is_plausible(past->pause_ms, past->in_use_after) ||
        (past->in_use_after < TINY_STORE && live > SMALL_STORE))
        return DFG_UNKNOWN;

    /* Between its two sizes, the data is taken to be the same as then. */
    int64_t then = live < past->in_use_after  ? past->in_use_after
                   : live > sparse_size(past) ? sparse_size(past)
                                              : live;
    return 1 + (int64_t)((double)past->pause_ms * growth_of_work(then, live, keys));
}

/* Disks differ, so the member's own pause comes first. Returns DFG_UNKNOWN for none. */
static int64_t pause_by_last_sweep(const struct dfg_cluster *cluster, uint64_t id, int64_t live)
{
    const struct dfg_last_sweep *sweep = &cluster->last_sweep;
    int64_t own = scaled_pause(dfg_last_sweep_find(sweep, id), live, cluster->keys_by_metrics);
    double sum = 0;
    int count = 0;

    if (own != DFG_UNKNOWN)
        return own;
    for (size_t i = 0; i < sweep->count; i++) {
        int64_t pause = scaled_pause(&sweep->members[i], live, cluster->keys_by_metrics);

        if (pause != DFG_UNKNOWN) {
            sum += (double)pause;
            count++;
        }
    }
    return count > 0 ? (int64_t)(sum / count) : DFG_UNKNOWN;
}

/* Three to one, and more of it above, as load only makes a pause longer. Members with the same data
 * can differ by as much within one sweep. */
static struct dfg_forecast around_measured(enum defrag_basis basis, int64_t pause)
{
    int64_t low = pause - pause / 3;
    int64_t high = 3 * low > pause + FIXED_COST_MS ? 3 * low : pause + FIXED_COST_MS;

    return (struct dfg_forecast){ basis, pause, low, high, 0 };
}

/* Members hold the same data, so a peer's pause needs no scaling. Returns DFG_UNKNOWN for none. */
static int64_t mean_pause(const struct dfg_cluster *cluster, bool this_run, int64_t live)
{
    double sum = 0;
    int count = 0;

    DFG_EACH_MEMBER (peer, cluster) {
        int64_t pause = this_run ? peer->record.pause_ms : peer->past_pause_ms;

        if (this_run ? peer->record.outcome == DEFRAG_DEFRAGMENTED && pause != DFG_UNKNOWN
                     : is_plausible(pause, live)) {
            sum += (double)pause;
            count++;
        }
    }
    return count > 0 ? (int64_t)(sum / count) : DFG_UNKNOWN;
}

static struct dfg_forecast around_remembered(enum defrag_basis basis, int64_t pause)
{
    return (struct dfg_forecast){ basis, pause, pause > 1 ? pause / 2 : pause,
                                  2 * pause + FIXED_COST_MS, 0 };
}

static struct dfg_forecast forecast_pause(const struct dfg_cluster *cluster,
                                          const struct dfg_member *member, int64_t live)
{
    int64_t measured = mean_pause(cluster, true, live);
    int64_t scaled = pause_by_last_sweep(cluster, member->id, live);
    int64_t remembered = mean_pause(cluster, false, live);

    if (measured != DFG_UNKNOWN)
        return around_measured(DEFRAG_BASIS_PEER_MEASURED, measured);
    if (scaled != DFG_UNKNOWN)
        return around_measured(DEFRAG_BASIS_LAST_SWEEP, scaled);
    /* etcd keeps the times of earlier defragmentations, but not how much data they copied. */
    if (is_plausible(member->past_pause_ms, live))
        return around_remembered(DEFRAG_BASIS_OWN_HISTORY, member->past_pause_ms);
    if (remembered != DFG_UNKNOWN)
        return around_remembered(DEFRAG_BASIS_PEER_HISTORY, remembered);
    return (struct dfg_forecast){ DEFRAG_BASIS_DEFAULT_RATE,
                                  FIXED_COST_MS + ms_at(live, DFG_USUAL_RATE),
                                  1 + ms_at(live, FAST_RATE),
                                  5 * FIXED_COST_MS + ms_at(live, SLOW_RATE), 0 };
}

struct dfg_forecast dfg_forecast_for(const struct dfg_cluster *cluster,
                                     const struct dfg_member *member)
{
    int64_t live = dfg_member_in_use(member);
    struct dfg_forecast forecast = forecast_pause(cluster, member, live);

    /* The copy fills its pages to 90%, and its file grows in steps. */
    forecast.disk_needed = live + live / 9 + (live < FILE_GROWTH_STEP ? live : FILE_GROWTH_STEP);
    return forecast;
}

/* Free pages are reused first, so the file reaches the quota when the size in use does. */
static int64_t seconds_to_quota(const struct dfg_member *member, const struct dfg_past_defrag *past,
                                int64_t now)
{
    if (!past || !member->seen.answered || member->seen.in_use == DFG_UNKNOWN ||
        !dfg_member_has_quota(member))
        return DFG_UNKNOWN;

    int64_t age = now - past->finished_at;
    int64_t growth = member->seen.in_use - sparse_size(past);
    int64_t room = member->quota - member->seen.in_use;
    if (age < DAY_SECONDS || growth <= 0 || room <= 0)
        return DFG_UNKNOWN;

    double seconds = (double)room / (double)growth * (double)age;
    return seconds <= HORIZON_SECONDS ? (int64_t)seconds : DFG_UNKNOWN;
}

int64_t dfg_forecast_quota(const struct dfg_cluster *cluster, int64_t now)
{
    int64_t soonest = INT64_MAX;

    DFG_EACH_MEMBER (member, cluster) {
        int64_t seconds =
            seconds_to_quota(member, dfg_last_sweep_find(&cluster->last_sweep, member->id), now);

        if (seconds != DFG_UNKNOWN && seconds < soonest)
            soonest = seconds;
    }
    return soonest == INT64_MAX || dfg_cluster_full(cluster) ? DFG_UNKNOWN : now + soonest;
}

const char *dfg_basis_words(enum defrag_basis basis)
{
    static const char *const words[] = {
        [DEFRAG_BASIS_NONE] = "nothing",
        [DEFRAG_BASIS_DEFAULT_RATE] = "a default rate of 100 MiB/s",
        [DEFRAG_BASIS_OWN_HISTORY] = "its earlier defragmentations",
        [DEFRAG_BASIS_PEER_HISTORY] = "its peers' earlier defragmentations",
        [DEFRAG_BASIS_PEER_MEASURED] = "the pauses of this run",
        [DEFRAG_BASIS_LAST_SWEEP] = "the last sweep",
    };

    return words[basis];
}
