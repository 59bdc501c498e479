/* A fleet's status: one row for each cluster, their order, the verdict and the document. */
#include "report/fleet.h"

#include "core/assess.h"
#include "core/findings.h"
#include "core/forecast.h"
#include "report/fields.h"
#include "util/json.h"
#include "util/pool.h"
#include "util/system.h"
#include "util/yaml.h"

#include <stdlib.h>
#include <string.h>

/* Sums up a cluster in one row of a fleet's status, and decides which of two rows is worse. */

/* A cluster that is expected to reach its quota within this many seconds needs room now. */
#define FULL_SOON (INT64_C(3) * 24 * 60 * 60)

static double quota_share(int64_t size, int64_t quota)
{
    return quota > 0 && quota != DEFRAG_NO_QUOTA ? (double)size / (double)quota : -1;
}

static void add_sizes(struct defrag_cluster *row, const struct dfg_member *member)
{
    double share = quota_share(member->seen.db_size, member->quota);
    double highest = quota_share(row->size, row->quota);

    if (share > highest || (share == highest && member->seen.db_size > row->size)) {
        row->size = member->seen.db_size;
        row->quota = member->quota;
    }
    if (member->seen.in_use == DFG_UNKNOWN)
        return;

    int64_t so_far = row->reclaimable == DFG_UNKNOWN ? 0 : row->reclaimable;
    int64_t unused = member->seen.db_size - member->seen.in_use;
    if (__builtin_add_overflow(so_far, unused > 0 ? unused : 0, &row->reclaimable))
        row->reclaimable = INT64_MAX;
}

static enum defrag_cluster_state state_of(const struct dfg_cluster *cluster, enum defrag_code code,
                                          enum dfg_reason reason)
{
    if (reason == DFG_OUT_OF_FILES)
        return DEFRAG_CLUSTER_NOT_PROBED;
    if (dfg_cluster_nospace(cluster))
        return DEFRAG_CLUSTER_READ_ONLY;
    if (code == DEFRAG_OK)
        return DEFRAG_CLUSTER_HEALTHY;
    return code == DEFRAG_EDEFERRED && cluster->count > 0 ? DEFRAG_CLUSTER_UNHEALTHY
                                                          : DEFRAG_CLUSTER_UNREACHABLE;
}

static bool has_due_member(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster)
        if (dfg_member_is_due(member))
            return true;
    return false;
}

static enum defrag_next next_when_healthy(const struct dfg_cluster *cluster)
{
    struct dfg_quota_finding pressure = dfg_find_quota_pressure(cluster);

    if (has_due_member(cluster))
        return DEFRAG_NEXT_RUN;
    if (pressure.kind == DFG_QUOTA_FINE)
        return DEFRAG_NEXT_NOTHING;
    return pressure.kind == DFG_QUOTA_RECLAIMABLE && !pressure.member->learner
               ? DEFRAG_NEXT_RUN_ALL
               : DEFRAG_NEXT_MAKE_ROOM;
}

/* A runner that holds the lock has yet to call its hook. A hold is no runner. */
static bool is_left_drained(const struct dfg_cluster *cluster)
{
    return cluster->drained.present && (!cluster->lock.present || cluster->lock.hold_until);
}

static enum defrag_next next_step(const struct dfg_cluster *cluster, enum dfg_reason reason,
                                  const struct dfg_sweep_settings *settings)
{
    switch (reason) {
    case DFG_ACCESS_DENIED:
    case DFG_INVALID_INPUT:
        return DEFRAG_NEXT_FIX_ACCESS;
    case DFG_HELD:
        return DEFRAG_NEXT_HELD;
    case DFG_QUEUED:
    case DFG_SNAPSHOT_RUNNING:
    case DFG_COMPACTION_RUNNING:
        return DEFRAG_NEXT_WAIT;
    case DFG_STILL_NOSPACE:
        if (dfg_fullest_voter(cluster, settings))
            return DEFRAG_NEXT_MAKE_ROOM;
        /* A member whose quota or size is unknown may be what keeps the alarm on. */
        DFG_EACH_MEMBER (member, cluster)
            if (!member->seen.answered || member->quota == DFG_UNKNOWN)
                return DEFRAG_NEXT_INVESTIGATE;
        return DEFRAG_NEXT_RUN;
    case DFG_HEALTHY_CLUSTER:
        if (is_left_drained(cluster))
            return DEFRAG_NEXT_PUT_BACK;
        if (cluster->lock.hold_until)
            return DEFRAG_NEXT_HELD;
        return cluster->lock.present ? DEFRAG_NEXT_WAIT : next_when_healthy(cluster);
    default:
        return DEFRAG_NEXT_INVESTIGATE;
    }
}

struct defrag_cluster dfg_fleet_row(const struct dfg_cluster *cluster, enum defrag_code code,
                                    enum dfg_reason reason,
                                    const struct dfg_sweep_settings *settings, int64_t now)
{
    struct defrag_cluster row = {
        .state = state_of(cluster, code, reason),
        .next = next_step(cluster, reason, settings),
        .corrupt = dfg_cluster_corrupt(cluster) != NULL,
        .near_quota = dfg_find_quota_pressure(cluster).kind != DFG_QUOTA_FINE,
        .members = cluster->count,
        .size = DFG_UNKNOWN,
        .quota = DFG_UNKNOWN,
        .reclaimable = DFG_UNKNOWN,
        .last_sweep_at =
            cluster->last_sweep.present ? cluster->last_sweep.finished_at : DFG_UNKNOWN,
        .quota_expected_at = dfg_forecast_quota(cluster, now),
        .left_drained = is_left_drained(cluster),
    };

    DFG_EACH_MEMBER (member, cluster) {
        row.healthy_members += member->seen.health == DEFRAG_HEALTHY;
        if (member->seen.answered)
            add_sizes(&row, member);
    }
    if (row.next == DEFRAG_NEXT_NOTHING && row.quota_expected_at != DFG_UNKNOWN &&
        row.quota_expected_at - now < FULL_SOON)
        row.next = DEFRAG_NEXT_MAKE_ROOM;
    return row;
}

static int severity(const struct defrag_cluster *row)
{
    if (row->state == DEFRAG_CLUSTER_READ_ONLY)
        return 7;
    if (row->corrupt)
        return 6;
    if (row->state == DEFRAG_CLUSTER_UNREACHABLE || row->state == DEFRAG_CLUSTER_NOT_PROBED)
        return 5;
    if (row->state == DEFRAG_CLUSTER_UNHEALTHY)
        return 4;
    if (row->near_quota)
        return 3;
    if (row->left_drained)
        return 2;
    return row->next != DEFRAG_NEXT_NOTHING;
}

int dfg_fleet_row_compare(const struct defrag_cluster *one, const struct defrag_cluster *other)
{
    double share = quota_share(one->size, one->quota);
    double other_share = quota_share(other->size, other->quota);
    int by_namespace = strcmp(one->namespace_name, other->namespace_name);

    if (severity(one) != severity(other))
        return severity(other) - severity(one);
    if (share != other_share)
        return share > other_share ? -1 : 1;
    return by_namespace ? by_namespace : strcmp(one->name, other->name);
}

/* Keeps the rows of a fleet's status, puts the verdict into words, and renders the document. */

void dfg_report_lack_of_files(struct defrag_report *report, enum defrag_code code)
{
    if (dfg_report_count(report, DEFRAG_DEFRAGMENTED) == 0)
        report->cluster.count = 0;
    report->warning_count = 0;
    dfg_fail_files(&report->result, code);
    dfg_report_end(report, DFG_OUT_OF_FILES, &report->result, dfg_now());
}

static bool prepend_string(cJSON *object, const char *name, const char *value)
{
    cJSON *item = cJSON_AddStringToObject(object, name, value);

    return item && cJSON_InsertItemInArray(object, 0, cJSON_DetachItemViaPointer(object, item));
}

bool dfg_fleet_entry_fill(struct dfg_fleet_entry *out, const struct defrag_report *report,
                          const struct defrag_options *options)
{
    cJSON *document = dfg_status_json(report);

    if (!document || !prepend_string(document, "name", options->kube.cluster_name) ||
        !prepend_string(document, "namespace", options->kube.namespace_name)) {
        cJSON_Delete(document);
        return false;
    }
    out->document = document;
    out->row = dfg_fleet_row(&report->cluster, report->result.code, report->reason, &options->sweep,
                             report->started_at);
    out->row.namespace_name = dfg_get_string(document, "namespace");
    out->row.name = dfg_get_string(document, "name");
    out->row.message = dfg_get_string(document, "message");
    out->row.hint = dfg_get_string(document, "hint");
    return true;
}

static int compare_entries(const void *one, const void *other)
{
    return dfg_fleet_row_compare(&((const struct dfg_fleet_entry *)one)->row,
                                 &((const struct dfg_fleet_entry *)other)->row);
}

void dfg_fleet_sort(struct defrag_fleet *fleet)
{
    size_t kept = 0;

    for (size_t i = 0; i < fleet->count; i++)
        if (fleet->entries[i].document)
            fleet->entries[kept++] = fleet->entries[i];
    fleet->count = kept;
    if (kept > 0)
        qsort(fleet->entries, kept, sizeof(*fleet->entries), compare_entries);
}

void dfg_fleet_clear(struct defrag_fleet *fleet)
{
    while (fleet->count > 0)
        cJSON_Delete(fleet->entries[--fleet->count].document);
}

static void append_count(struct defrag_error *result, const char **separator, size_t count,
                         const char *words)
{
    if (count == 0)
        return;
    dfg_append(result->message, sizeof(result->message), "%s%zu %s", *separator, count, words);
    *separator = ", ";
}

void dfg_fleet_conclude(struct defrag_fleet *fleet)
{
    struct defrag_error *result = &fleet->result;
    size_t read_only = 0, unreachable = 0, unhealthy = 0, healthy = 0, near_quota = 0, due = 0;
    size_t drained = 0, not_probed = 0;
    const char *separator = ": ";

    for (size_t i = 0; i < fleet->count; i++) {
        const struct defrag_cluster *row = &fleet->entries[i].row;
        bool is_healthy = row->state == DEFRAG_CLUSTER_HEALTHY;

        read_only += row->state == DEFRAG_CLUSTER_READ_ONLY;
        unreachable += row->state == DEFRAG_CLUSTER_UNREACHABLE;
        unhealthy += row->state == DEFRAG_CLUSTER_UNHEALTHY;
        not_probed += row->state == DEFRAG_CLUSTER_NOT_PROBED;
        healthy += is_healthy;
        drained += row->left_drained;
        near_quota += is_healthy && row->near_quota;
        due += is_healthy && row->next == DEFRAG_NEXT_RUN;
    }
    result->code = read_only                  ? DEFRAG_ENOSPACE
                   : not_probed               ? DEFRAG_EFAILED
                   : unreachable || unhealthy ? DEFRAG_EDEFERRED
                                              : DEFRAG_OK;
    dfg_format(result->message, sizeof(result->message), "%zu cluster%s", fleet->count,
               fleet->count == 1 ? "" : "s");
    append_count(result, &separator, read_only, "read-only");
    append_count(result, &separator, unreachable, "unreachable");
    append_count(result, &separator, unhealthy, "unhealthy");
    append_count(result, &separator, not_probed, "not probed for our own lack of open files");
    append_count(result, &separator, healthy, "healthy");
    separator = ", of which ";
    append_count(result, &separator, near_quota, "near the quota");
    append_count(result, &separator, due, "due");
    separator = "; ";
    append_count(result, &separator, drained, "with a member left drained");
}

const struct defrag_cluster *defrag_fleet_cluster(const struct defrag_fleet *fleet, size_t index)
{
    return index < fleet->count ? &fleet->entries[index].row : NULL;
}

char *defrag_fleet_render(const struct defrag_fleet *fleet, enum defrag_format format)
{
    cJSON *document = cJSON_CreateObject();
    bool complete =
        cJSON_AddStringToObject(document, "message", fleet->result.message) &&
        (!*fleet->result.hint || cJSON_AddStringToObject(document, "hint", fleet->result.hint));
    cJSON *clusters = complete ? cJSON_AddArrayToObject(document, "clusters") : NULL;

    complete = clusters != NULL;
    for (size_t i = 0; complete && i < fleet->count; i++)
        complete = cJSON_AddItemReferenceToArray(clusters, fleet->entries[i].document);

    char *text = !complete               ? NULL
                 : format == DEFRAG_YAML ? dfg_yaml_write(document)
                                         : dfg_json_write(document);
    cJSON_Delete(document);
    return text;
}

void defrag_fleet_free(struct defrag_fleet *fleet)
{
    if (!fleet)
        return;
    dfg_fleet_clear(fleet);
    free(fleet->entries);
    free(fleet);
}
