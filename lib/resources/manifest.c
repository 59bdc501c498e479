/* Reads the file of -f: picks its run or policy, and says whether that policy would fire. */
#include "resources/manifest.h"

#include "kube/names.h"
#include "resources/schema.h"
#include "resources/status.h"
#include "util/file.h"
#include "util/text.h"
#include "util/yaml.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Reads the file of -f, and picks the run or policy in it. */

struct search {
    const char *kind, *cluster;
    const cJSON *first, *second;
    const cJSON *other_kind; /* The first that is neither of ours. */
};

static bool names_cluster(const cJSON *object, const char *cluster)
{
    return dfg_has_string(object, "spec.clusterRef.name", cluster) ||
           dfg_has_string(object, "spec.template.spec.clusterRef.name", cluster);
}

static void search_in(struct search *search, const cJSON *list)
{
    for (const cJSON *each = cJSON_IsArray(list) ? list->child : NULL; each; each = each->next) {
        if (!search->other_kind && !dfg_get(each, "items") &&
            !dfg_has_string(each, "kind", DFG_RUN_KIND) &&
            !dfg_has_string(each, "kind", DFG_POLICY_KIND))
            search->other_kind = dfg_get(each, "kind");
        if (!dfg_has_string(each, "kind", search->kind))
            search_in(search, dfg_get(each, "items"));
        else if (search->cluster && !names_cluster(each, search->cluster))
            continue;
        else if (!search->first)
            search->first = each;
        else if (!search->second)
            search->second = each;
    }
}

static enum defrag_code pick(struct dfg_manifest *manifest, const char *name, const char *cluster,
                             struct defrag_error *err)
{
    struct search search = { .kind = DFG_RUN_KIND, .cluster = cluster };

    search_in(&search, manifest->documents);
    if (!search.first) {
        search.kind = DFG_POLICY_KIND;
        search_in(&search, manifest->documents);
    }
    if (!search.first) {
        dfg_fail(err, DEFRAG_EINVAL, "%s holds no object of kind %s or %s%s%s", name, DFG_RUN_KIND,
                 DFG_POLICY_KIND, cluster ? " for the cluster " : "", cluster ? cluster : "");
        if (search.other_kind)
            dfg_hint(err, "The kind in line %d is \"%.80s\".", dfg_yaml_line(search.other_kind),
                     dfg_as_string(search.other_kind));
        return err->code;
    }
    if (search.second) {
        dfg_fail(err, DEFRAG_EINVAL, "%s:%d: a second %s; the first is in line %d", name,
                 dfg_yaml_line(search.second), search.kind, dfg_yaml_line(search.first));
        return dfg_hint(err, "Keep one in the file, or pick a cluster's with --cluster-name.");
    }
    manifest->object = search.first;
    return DEFRAG_OK;
}

enum defrag_code dfg_manifest_parse(struct dfg_manifest *out, const char *text, size_t size,
                                    const char *name, const char *cluster, struct defrag_error *err)
{
    struct dfg_schema_reader reader = { NULL, name, err };

    *out = (struct dfg_manifest){ 0 };
    if (dfg_yaml_read(&out->documents, text, size, name, err) != DEFRAG_OK ||
        pick(out, name, cluster, err) != DEFRAG_OK)
        return err->code;

    const cJSON *version = dfg_get(out->object, "apiVersion");
    if (strcmp(dfg_as_string(version), DFG_API_VERSION) != 0)
        return dfg_schema_refuse(&reader, version ? version : out->object, "apiVersion",
                                 "\"%.80s\" is not %s", dfg_as_string(version), DFG_API_VERSION);

    const cJSON *own_name = dfg_get(out->object, "metadata.name");
    if (*dfg_as_string(own_name) && !dfg_is_object_name(own_name->valuestring))
        return dfg_schema_refuse(&reader, own_name, "metadata.name",
                                 "\"%.80s\" is not lower-case letters, digits, hyphens and dots",
                                 own_name->valuestring);
    return dfg_spec_read(&out->spec, out->object,
                         dfg_has_string(out->object, "kind", DFG_POLICY_KIND), name, err);
}

/* Not through /dev/stdin, which cannot be opened if it is a socket or another user's pipe. */
static enum defrag_code read_stdin(char **text, size_t *size, struct defrag_error *err)
{
    *text = malloc(DFG_YAML_MAX_BYTES + 1);
    if (!*text)
        return dfg_fail_memory(err);
    *size = fread(*text, 1, DFG_YAML_MAX_BYTES + 1, stdin);
    if (ferror(stdin))
        return dfg_fail(err, DEFRAG_EINVAL, "-f: cannot read stdin: %s", strerror(errno));
    if (*size > DFG_YAML_MAX_BYTES)
        return dfg_fail(err, DEFRAG_EINVAL, "-f: stdin is larger than %s",
                        DFG_SIZE(DFG_YAML_MAX_BYTES));
    return DEFRAG_OK;
}

enum defrag_code dfg_manifest_read(struct dfg_manifest *out, const char *path, const char *cluster,
                                   struct defrag_error *err)
{
    bool piped = strcmp(path, "-") == 0;
    char *text = NULL;
    size_t size = 0;
    enum defrag_code rc = piped ? read_stdin(&text, &size, err)
                                : dfg_read_file(&text, &size, path, DFG_YAML_MAX_BYTES, "-f", err);

    *out = (struct dfg_manifest){ 0 };
    if (rc == DEFRAG_OK)
        rc = dfg_manifest_parse(out, text, size, piped ? "stdin" : path, cluster, err);
    free(text);
    return rc;
}

void dfg_manifest_release(struct dfg_manifest *manifest)
{
    cJSON_Delete(manifest->documents);
    *manifest = (struct dfg_manifest){ 0 };
}

/* Decides for plan -f whether a policy would create a run now, and reports that. */

static void describe(struct defrag_report *report, const struct dfg_policy_verdict *verdict,
                     int64_t rest_ends)
{
    struct defrag_error *result = &report->result;
    struct defrag_error plan = *result;

    *result = (struct defrag_error){ .code = plan.code };
    if (verdict->firing == DFG_POLICY_FIRES)
        dfg_format(result->message, sizeof(result->message), "the policy would create a run now");
    else
        dfg_format(result->message, sizeof(result->message),
                   "the policy would not create a run now: %s", dfg_firing_phrase(verdict->firing));
    if (verdict->firing == DFG_POLICY_RESTING)
        dfg_hint(result, "It rests until %s.", dfg_date_words(rest_ends).text);
    if (verdict->next != DFG_UNKNOWN)
        dfg_hint(result, "Its next scheduled time is %s.", dfg_date_words(verdict->next).text);
    if (*plan.message)
        dfg_hint(result, "As for a run of it: %s", plan.message);
    /* A successful plan's hint suggests run -f, which refuses a policy, so it is dropped. */
    for (char *rest = NULL, *line = strtok_r(plan.hint, "\n", &rest); plan.code && line;
         line = strtok_r(NULL, "\n", &rest))
        dfg_hint(result, "%s", line);
}

void dfg_preview_policy(struct defrag_report *report, const struct dfg_manifest *manifest)
{
    const struct dfg_policy *policy = &manifest->spec.policy;
    struct dfg_policy_past past = dfg_policy_without_future(
        dfg_spec_policy_past(manifest->object, report->started_at), report->started_at);
    const struct dfg_cluster *seen = report->cluster.count ? &report->cluster : NULL;

    past.active = cJSON_GetArraySize(dfg_get(manifest->object, "status.active"));

    struct dfg_policy_verdict verdict = dfg_policy_decide(policy, &past, seen, report->started_at);
    report->attention = verdict.firing == DFG_POLICY_FIRES;
    if (report->result.code == DEFRAG_OK || seen)
        describe(report, &verdict,
                 dfg_policy_rest_ends(policy, &past, dfg_cluster_nospace(&report->cluster)));

    bool failed = report->result.code != DEFRAG_OK && !seen;
    struct dfg_message message = dfg_message_of(&report->result);
    struct dfg_condition condition = {
        !policy->suspend && !failed,
        failed ? dfg_reason_name(report->reason) : dfg_firing_reason(verdict.firing),
        message.text,
        report->completed_at,
        DFG_UNKNOWN,
    };
    cJSON *object = dfg_resource_new(DFG_POLICY_KIND), *status = cJSON_CreateObject();

    dfg_put_time(status, "lastScheduleTime", past.last_tick);
    dfg_put_time(status, "nextScheduleTime", verdict.next);
    dfg_put_condition(status, DFG_POLICY_CONDITION, condition, NULL);
    dfg_put_copy(object, "metadata.name", dfg_get(manifest->object, "metadata.name"));
    dfg_put_copy(object, "metadata.namespace", dfg_get(manifest->object, "metadata.namespace"));
    dfg_spec_copy_annotations(object, manifest->object);
    dfg_put_copy(object, "spec", dfg_get(manifest->object, "spec"));
    dfg_put(object, "status", status);
    free(report->resource);
    report->resource = cJSON_PrintUnformatted(object);
    cJSON_Delete(object);
}
