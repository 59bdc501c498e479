/* Keeps the rows of a fleet's status, puts the verdict into words, and renders the document. */
#include "report/fleet.h"

#include "core/fleet_row.h"
#include "report/columns.h"
#include "util/clock.h"
#include "util/json_path.h"
#include "util/pool.h"
#include "util/yaml.h"

#include <stdlib.h>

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
