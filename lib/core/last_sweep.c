/* Builds, prints and parses the record of a cluster's last sweep. */
#include "core/last_sweep.h"

#include "core/forecast.h"

#include "util/json_path.h"
#include "util/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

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
        .earlier_pause_ms = dfg_recent_pause(cluster, member->id, after),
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
