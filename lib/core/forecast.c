/* Forecasts a pause, its disk and the date of the quota, and keeps the last sweep's figures for
 * that. */
#include "core/forecast.h"

#include "util/json.h"
#include "util/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Forecasts a member's pause and the disk that it needs, and when the quota will be reached. */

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
/* A pause on less data than this is mostly fixed cost, and says nothing about a large store. */
#define TINY_STORE (4 * DFG_MIB)
#define SMALL_STORE (16 * DFG_MIB)
/* How many times their data partly filled pages can take up. */
#define MAX_SPARSENESS 3

#define DAY_SECONDS INT64_C(86400)
/* Long enough for a monthly sweep. Older pauses must not keep a limit closed for ever. */
#define RECENT_SECONDS (35 * DAY_SECONDS)
#define HORIZON_SECONDS (3650 * DAY_SECONDS)

static int64_t ms_at(int64_t bytes, int64_t rate)
{
    return bytes / (rate / DFG_SECOND);
}

static bool is_plausible(int64_t pause_ms, int64_t live)
{
    return pause_ms >= ms_at(live, IMPOSSIBLE_RATE) &&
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

/* One of an entry's two pauses, scaled to today's size. Returns 0 if it is no guide. */
static int64_t scaled(const struct dfg_cluster *cluster, const struct dfg_past_defrag *past,
                      int64_t pause_ms, int64_t size)
{
    if (pause_ms == 0 || llabs(cluster->date - past->finished_at) > RECENT_SECONDS ||
        !is_plausible(pause_ms, past->in_use_after) ||
        (past->in_use_after < TINY_STORE && size > SMALL_STORE))
        return 0;

    /* Between its two sizes, the data is taken to be the same as then. */
    int64_t then = size < past->in_use_after  ? past->in_use_after
                   : size > sparse_size(past) ? sparse_size(past)
                                              : size;
    return 1 + (int64_t)((double)pause_ms * (double)(size + FIXED_COST_BYTES) /
                         (double)(then + FIXED_COST_BYTES));
}

/* The member's pause in a recent sweep, scaled to this size. 0 if there is none to go by. */
static int64_t recent_pause(const struct dfg_cluster *cluster, uint64_t id, int64_t size)
{
    const struct dfg_past_defrag *past = dfg_last_sweep_find(&cluster->last_sweep, id);

    return past ? scaled(cluster, past, past->pause_ms, size) : 0;
}

struct pauses {
    int64_t longest, second_longest;
    double sum_of_others; /* All but the longest. */
    int count;
};

static void add_pause(struct pauses *pauses, int64_t pause)
{
    int64_t shorter = pause < pauses->longest ? pause : pauses->longest;

    pauses->count += pause > 0;
    pauses->sum_of_others += (double)shorter;
    if (shorter > pauses->second_longest)
        pauses->second_longest = shorter;
    if (pause > pauses->longest)
        pauses->longest = pause;
}

/* Disks differ, so the member's own pause comes first. But one pause may have been a stall, which
 * no later run would correct if it deferred them all. So the longest counts only as far as a second
 * bears it out, or else the default rate. Returns 0 if there is none to go by. */
static int64_t pause_by_last_sweep(const struct dfg_cluster *cluster, uint64_t id, int64_t size,
                                   int64_t by_default)
{
    const struct dfg_last_sweep *sweep = &cluster->last_sweep;
    int64_t own = recent_pause(cluster, id, size);
    struct pauses pauses = { 0 };

    for (const struct dfg_past_defrag *past = sweep->members; past < sweep->members + sweep->count;
         past++) {
        add_pause(&pauses, scaled(cluster, past, past->pause_ms, size));
        add_pause(&pauses, scaled(cluster, past, past->earlier_pause_ms, size));
    }
    if (pauses.count < 2)
        return pauses.longest <= by_default ? pauses.longest : 0;
    if (own)
        return own < pauses.second_longest ? own : pauses.second_longest;
    return (int64_t)((pauses.sum_of_others + (double)pauses.second_longest) / pauses.count);
}

/* Members hold the same data, so a peer's pause needs no scaling. Returns DFG_UNKNOWN for none. */
static int64_t pause_by_this_run(const struct dfg_cluster *cluster)
{
    int64_t sum = 0, count = 0;

    DFG_EACH_MEMBER (peer, cluster) {
        if (peer->record.outcome == DEFRAG_DEFRAGMENTED && peer->record.pause_ms != DFG_UNKNOWN) {
            sum += peer->record.pause_ms;
            count++;
        }
    }
    return count > 0 ? sum / count : DFG_UNKNOWN;
}

/* Three to one, and more of it above, as load only makes a pause longer. Members with the same data
 * can differ by as much within one sweep. */
static struct dfg_forecast around_measured(enum defrag_basis basis, int64_t pause)
{
    int64_t low = pause - pause / 3;
    int64_t high = 3 * low > pause + FIXED_COST_MS ? 3 * low : pause + FIXED_COST_MS;

    return (struct dfg_forecast){ basis, pause, low, high, 0 };
}

static struct dfg_forecast forecast_pause(const struct dfg_cluster *cluster, uint64_t id,
                                          int64_t size)
{
    int64_t by_default = FIXED_COST_MS + ms_at(size, DFG_USUAL_RATE);
    int64_t measured = pause_by_this_run(cluster);
    int64_t recent = pause_by_last_sweep(cluster, id, size, by_default);

    if (measured != DFG_UNKNOWN)
        return around_measured(DEFRAG_BASIS_PEER_MEASURED, measured);
    if (recent)
        return around_measured(DEFRAG_BASIS_LAST_SWEEP, recent);
    return (struct dfg_forecast){ DEFRAG_BASIS_DEFAULT_RATE, by_default, 1 + ms_at(size, FAST_RATE),
                                  5 * FIXED_COST_MS + ms_at(size, SLOW_RATE), 0 };
}

struct dfg_forecast dfg_forecast_for(const struct dfg_cluster *cluster,
                                     const struct dfg_member *member, int64_t size)
{
    struct dfg_forecast forecast = forecast_pause(cluster, member->id, size);

    /* The copy fills its pages to 90%, which a foretold size allows for. Its file grows in steps.
     */
    forecast.disk_needed = size + (cluster->foretold.known ? size / 50 : size / 9) +
                           (size < FILE_GROWTH_STEP ? size : FILE_GROWTH_STEP);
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
        [DEFRAG_BASIS_PEER_MEASURED] = "the pauses of this run",
        [DEFRAG_BASIS_LAST_SWEEP] = "the last sweep",
    };

    return words[basis];
}

/* Builds, prints and parses the record of a cluster's last sweep. */

/* Fields may be added under one version. A change of meaning needs the next. */
#define FORMAT_VERSION 1
/* Anybody who can write to etcd can write the value. These bounds keep sums from overflowing. */
#define MAX_SIZE (1024 * DFG_GIB)
#define MAX_PAUSE (86400 * DFG_SECOND)

static struct dfg_past_defrag measured(const struct dfg_cluster *cluster,
                                       const struct dfg_member *member)
{
    const struct dfg_record *record = &member->record;
    int64_t before =
        record->in_use_before != DFG_UNKNOWN ? record->in_use_before : record->size_before;

    int64_t after = member->seen.answered ? dfg_member_in_use(member) : before;

    return (struct dfg_past_defrag){
        .id = member->id,
        .finished_at = record->finished_at,
        .pause_ms = record->pause_ms,
        .in_use_before = before,
        .in_use_after = after,
        .earlier_pause_ms = recent_pause(cluster, member->id, after),
    };
}

bool dfg_last_sweep_of_run(struct dfg_last_sweep *out, const struct dfg_cluster *cluster,
                           const char *host)
{
    *out = (struct dfg_last_sweep){ 0 };
    DFG_EACH_MEMBER (member, cluster) {
        const struct dfg_past_defrag *earlier =
            dfg_last_sweep_find(&cluster->last_sweep, member->id);

        if (member->record.outcome == DEFRAG_DEFRAGMENTED) {
            out->members[out->count++] = measured(cluster, member);
            out->present = true;
            if (member->record.finished_at > out->finished_at)
                out->finished_at = member->record.finished_at;
        } else if (earlier) {
            out->members[out->count++] = *earlier;
        }
    }
    dfg_format(out->host, sizeof(out->host), "%s", host);
    return out->present;
}

static cJSON *member_json(const struct dfg_past_defrag *member)
{
    cJSON *json = cJSON_CreateObject();
    char id[17];

    dfg_format(id, sizeof(id), "%" PRIx64, member->id);
    dfg_put_string(json, "id", id);
    dfg_put_time(json, "finishedAt", member->finished_at);
    dfg_put_integer(json, "pauseMilliseconds", member->pause_ms);
    if (member->earlier_pause_ms)
        dfg_put_integer(json, "earlierPauseMilliseconds", member->earlier_pause_ms);
    dfg_put_integer(json, "inUseBefore", member->in_use_before);
    dfg_put_integer(json, "inUseAfter", member->in_use_after);
    return json;
}

char *dfg_last_sweep_print(const struct dfg_last_sweep *sweep, const char *cluster_id)
{
    cJSON *json = cJSON_CreateObject();

    dfg_put_integer(json, "version", FORMAT_VERSION);
    dfg_put_string(json, "clusterID", cluster_id);
    dfg_put_time(json, "finishedAt", sweep->finished_at);
    dfg_put_string(json, "runner.host", sweep->host);
    dfg_put_string(json, "runner.version", DFG_VERSION);
    for (size_t i = 0; i < sweep->count; i++)
        dfg_push(json, "members", member_json(&sweep->members[i]));

    char *text = cJSON_PrintUnformatted(json);
    cJSON_Delete(json);
    return text;
}

static bool read_number(int64_t *out, const cJSON *json, const char *name, int64_t max)
{
    *out = dfg_get_integer(json, name);
    return *out >= 0 && *out <= max;
}

static bool read_member(struct dfg_past_defrag *out, const cJSON *json)
{
    const char *id = dfg_get_string(json, "id");
    size_t digits = strspn(id, "0123456789abcdef");

    if (!read_number(&out->earlier_pause_ms, json, "earlierPauseMilliseconds", MAX_PAUSE))
        out->earlier_pause_ms = 0;
    out->id = strtoull(id, NULL, 16);
    out->finished_at = dfg_get_time(json, "finishedAt");
    return digits > 0 && digits <= 16 && !id[digits] && out->finished_at != DFG_UNKNOWN &&
           read_number(&out->pause_ms, json, "pauseMilliseconds", MAX_PAUSE) &&
           read_number(&out->in_use_before, json, "inUseBefore", MAX_SIZE) &&
           read_number(&out->in_use_after, json, "inUseAfter", MAX_SIZE);
}

static bool read_sweep(struct dfg_last_sweep *out, const cJSON *json, const char *cluster_id)
{
    const cJSON *members = dfg_get(json, "members"), *member = NULL;

    if (dfg_get_integer(json, "version") != FORMAT_VERSION ||
        !dfg_has_string(json, "clusterID", cluster_id) || !cJSON_IsArray(members))
        return false;
    cJSON_ArrayForEach (member, members)
        if (out->count == DFG_MAX_MEMBERS || !read_member(&out->members[out->count++], member))
            return false;
    out->finished_at = dfg_get_time(json, "finishedAt");
    dfg_format(out->host, sizeof(out->host), "%s", dfg_get_string(json, "runner.host"));
    return out->count > 0 && out->finished_at != DFG_UNKNOWN;
}

void dfg_last_sweep_parse(struct dfg_last_sweep *out, const char *text, size_t length,
                          const char *cluster_id)
{
    cJSON *json = length <= DFG_LAST_SWEEP_MAX_BYTES ? dfg_json_parse(text, length) : NULL;

    *out = (struct dfg_last_sweep){ .present = true };
    if (!read_sweep(out, json, cluster_id))
        *out = (struct dfg_last_sweep){ 0 };
    cJSON_Delete(json);
}
