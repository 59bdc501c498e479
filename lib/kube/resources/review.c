/* Reads and writes what a saved plan showed. That is in an annotation, as the API server drops the
 * status of a new object. Older plans have only their status. */
#include "kube/resources/review.h"

#include "core/reason.h"
#include "kube/resources/limits.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define FAILED "failed"
#define HEX_DIGITS "0123456789abcdef"
#define MAX_ID_DIGITS 16

void dfg_review_put(cJSON *run, const struct dfg_reviewed *reviewed)
{
    uint64_t id = reviewed->cluster_id ? reviewed->cluster_id : reviewed->member_id;
    char text[DFG_REVIEW_MEMBERS_SIZE + 64] = FAILED;

    if (id)
        dfg_format(text, sizeof(text), "%s=%" PRIx64 " members=%s rescue=%s",
                   reviewed->cluster_id ? "cluster" : "cluster-of", id, reviewed->members,
                   reviewed->rescue ? "true" : "false");
    dfg_put_key(run, "metadata.annotations", DFG_REVIEW_ANNOTATION, cJSON_CreateString(text));
}

static bool take_text(const char **text, const char *expected)
{
    bool found = dfg_starts_with(*text, expected);

    *text += found ? strlen(expected) : 0;
    return found;
}

static bool take_id(uint64_t *out, const char **text)
{
    size_t length = strspn(*text, HEX_DIGITS);

    *out = length <= MAX_ID_DIGITS ? strtoull(*text, NULL, 16) : 0;
    *text += length;
    return length > 0 && *out != 0;
}

static bool take_members(struct dfg_review *out, const char **text)
{
    size_t length = strspn(*text, HEX_DIGITS ",");

    dfg_format(out->members, sizeof(out->members), "%.*s", (int)length, *text);
    *text += length;
    return length < sizeof(out->members);
}

static bool parse_annotation(struct dfg_review *out, const char *text)
{
    uint64_t *id = take_text(&text, "cluster=")      ? &out->cluster_id
                   : take_text(&text, "cluster-of=") ? &out->member_id
                                                     : NULL;

    if (!id || !take_id(id, &text) || !take_text(&text, " members=") || !take_members(out, &text))
        return false;
    out->rescue = take_text(&text, " rescue=true");
    out->lists_all_flags = true;
    return (out->rescue || take_text(&text, " rescue=false")) && !text[strspn(text, " \n")];
}

static bool suggests_flag(const char *message, const char *flag)
{
    const char *command = strstr(message, "\n  etcd-defrag run");

    return command && memmem(command, 1 + strcspn(command + 1, "\n"), flag, strlen(flag));
}

/* The words are those of the releases that wrote no annotation. */
static void read_message(struct dfg_review *out, const char *message)
{
    static const char *const implied[][2] = {
        { "run would save a snapshot to ", " --snapshot" },
        { "\nBefore each member it would run: ", " --before-member" },
        { "\nAfter each member it would run: ", " --after-member" },
    };
    static const char compacts[] = " compact to revision ";
    const char *revision = strstr(message, compacts), *alarm = strstr(message, "NOSPACE");

    for (size_t i = 0; i < DFG_COUNT(implied); i++)
        if (strstr(message, implied[i][0]) || suggests_flag(message, implied[i][1]))
            dfg_append(out->implied_flags, sizeof(out->implied_flags), "%s", implied[i][1]);
    if (revision)
        out->revision = strtoll(revision + strlen(compacts), NULL, 10);
    out->rescue |= alarm && alarm < message + strcspn(message, "\n");
}

static void read_status(struct dfg_review *out, const cJSON *status)
{
    const cJSON *rows = dfg_get(status, "members"), *row = NULL;
    const char *cluster = dfg_get_string(status, "clusterID");

    if (dfg_has_string(status, "phase", "Failed"))
        return;
    cJSON_ArrayForEach (row, rows) {
        const char *id = dfg_get_string(row, "id");

        if (!dfg_get(row, "reason") || !take_id(&out->member_id, &id))
            continue;
        out->rescue |= dfg_has_string(row, "reason", dfg_reason_name(DFG_DUE_NOSPACE));
        if (dfg_has_string(row, "outcome", dfg_outcome_name(DEFRAG_PENDING)))
            dfg_append(out->members, sizeof(out->members), "%s%" PRIx64, *out->members ? "," : "",
                       out->member_id);
    }
    if (out->member_id && take_id(&out->cluster_id, &cluster))
        out->member_id = 0;
    read_message(out,
                 dfg_get_string(cJSON_GetArrayItem(dfg_get(status, "conditions"), 0), "message"));
}

/* No plan has a start time. Nor has a run that is queued, but that comes from the API server. */
static bool has_status_of_plan(const cJSON *object)
{
    return dfg_get(object, "status.phase") && !dfg_get(object, "status.startedAt") &&
           !dfg_get(object, "metadata.uid");
}

static void read_older_plan(struct dfg_review *out, const cJSON *object)
{
    cJSON *applied = dfg_last_applied(object);
    const cJSON *plan = has_status_of_plan(object) ? object : applied;

    out->is_plan = has_status_of_plan(plan);
    if (out->is_plan)
        read_status(out, dfg_get(plan, "status"));
    cJSON_Delete(applied);
}

enum defrag_code dfg_review_read(struct dfg_review *out, const struct dfg_schema_reader *reader,
                                 const cJSON *object)
{
    const cJSON *annotation = dfg_get_key(object, "metadata.annotations", DFG_REVIEW_ANNOTATION);
    const char *text = dfg_as_string(annotation);

    *out = (struct dfg_review){ .is_plan = annotation != NULL };
    if (!annotation)
        read_older_plan(out, object);
    else if (strcmp(text, FAILED) != 0 && !parse_annotation(out, text))
        return dfg_schema_refuse(reader, annotation, DFG_REVIEW_ANNOTATION,
                                 "\"%.80s\" is not what this release's plan writes there", text);
    if (!out->is_plan || out->cluster_id || out->member_id)
        return DEFRAG_OK;
    dfg_fail(reader->err, DEFRAG_EINVAL,
             "the manifest is a plan that failed, so it showed nothing to do");
    return dfg_hint(reader->err, "Make a new plan.");
}
