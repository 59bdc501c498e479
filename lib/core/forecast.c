/* Estimates a member's pause and the free disk that it needs. */
#include "core/forecast.h"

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

static int64_t ms_at(int64_t bytes, int64_t rate)
{
    return bytes / (rate / DFG_SECOND);
}

static bool is_plausible(int64_t pause_ms, int64_t live)
{
    return pause_ms != DFG_UNKNOWN && pause_ms >= ms_at(live, IMPOSSIBLE_RATE) &&
           pause_ms <= CRAWLING_MARGIN + ms_at(live, CRAWLING_RATE);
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

static struct dfg_forecast around(enum defrag_basis basis, int64_t pause, int low_percent,
                                  int high_percent)
{
    return (struct dfg_forecast){ basis, pause, pause > 1 ? pause * low_percent / 100 : pause,
                                  pause * high_percent / 100 + FIXED_COST_MS, 0 };
}

static struct dfg_forecast forecast_pause(const struct dfg_cluster *cluster,
                                          const struct dfg_member *member, int64_t live)
{
    int64_t measured = mean_pause(cluster, true, live);
    int64_t remembered = mean_pause(cluster, false, live);

    if (measured != DFG_UNKNOWN)
        return around(DEFRAG_BASIS_PEER_MEASURED, measured, 75, 125);
    /* etcd keeps the times of earlier defragmentations, but not how much data they copied. */
    if (is_plausible(member->past_pause_ms, live))
        return around(DEFRAG_BASIS_OWN_HISTORY, member->past_pause_ms, 50, 200);
    if (remembered != DFG_UNKNOWN)
        return around(DEFRAG_BASIS_PEER_HISTORY, remembered, 50, 200);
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

const char *dfg_basis_words(enum defrag_basis basis)
{
    static const char *const words[] = {
        [DEFRAG_BASIS_NONE] = "nothing",
        [DEFRAG_BASIS_DEFAULT_RATE] = "a default rate of 100 MiB/s",
        [DEFRAG_BASIS_OWN_HISTORY] = "its earlier defragmentations",
        [DEFRAG_BASIS_PEER_HISTORY] = "its peers' earlier defragmentations",
        [DEFRAG_BASIS_PEER_MEASURED] = "the pauses of this run",
    };

    return words[basis];
}
