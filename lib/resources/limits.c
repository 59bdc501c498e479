/* What narrows a run: its limits, and what a saved plan showed. */
#include "resources/limits.h"

#include "core/reason.h"
#include "kube/names.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The fields that narrow a run: merging them with flags, writing them, and noticing their loss. */

#define SEPARATORS ", "
#define LAST_APPLIED "kubectl.kubernetes.io/last-applied-configuration"

/* timeZone counts too: a policy that lost it would sweep at another time of day. */
static const char *const limit_fields[] = { "members", "keepRevisions", "maxPause", "deadline",
                                            "timeZone" };

/* Moves to the next word of a list, and returns its length. That is 0 at the end. */
static size_t next_word(const char **list)
{
    *list += strspn(*list, SEPARATORS);
    return strcspn(*list, SEPARATORS);
}

static bool has_word(const char *list, const char *word, size_t length)
{
    for (size_t each; (each = next_word(&list)) > 0; list += each)
        if (each == length && memcmp(list, word, length) == 0)
            return true;
    return false;
}

static int64_t shorter(int64_t option, int64_t field)
{
    return option == DFG_UNKNOWN || (field != DFG_UNKNOWN && field < option) ? field : option;
}

void dfg_limits_apply(struct dfg_sweep_settings *sweep, const struct dfg_limits *limits,
                      bool deadline_given)
{
    if (*limits->members && !sweep->members)
        sweep->members = limits->members;
    if (limits->keep_revisions > sweep->keep_revisions)
        sweep->keep_revisions = limits->keep_revisions;
    sweep->max_pause = shorter(sweep->max_pause, limits->max_pause);
    if (deadline_given)
        sweep->deadline = shorter(sweep->deadline, limits->deadline);
    else if (limits->deadline != DFG_UNKNOWN)
        sweep->deadline = limits->deadline;
}

enum defrag_code dfg_limits_check_members(const struct dfg_limits *limits,
                                          const struct dfg_sweep_settings *sweep,
                                          struct defrag_error *err)
{
    const char *word = *limits->members && sweep->members ? sweep->members : "";

    for (size_t length; (length = next_word(&word)) > 0; word += length) {
        if (has_word(limits->members, word, length))
            continue;
        dfg_fail(err, DEFRAG_EINVAL, "--member=%.*s is not among the manifest's members: %.200s",
                 (int)length, word, limits->members);
        return dfg_hint(err,
                        "--member can only pick from spec.members, spelled as they are there.");
    }
    return DEFRAG_OK;
}

static void put_duration(cJSON *run, const char *path, int64_t ms)
{
    static const struct {
        int64_t ms;
        const char *name;
    } units[] = {
        { 3600 * DFG_SECOND, "h" }, { 60 * DFG_SECOND, "m" }, { DFG_SECOND, "s" }, { 1, "ms" }
    };
    size_t unit = 0;
    char text[32];

    while (ms % units[unit].ms != 0)
        unit++;
    dfg_format(text, sizeof(text), "%" PRId64 "%s", ms / units[unit].ms, units[unit].name);
    dfg_put_string(run, path, text);
}

static void put_members(cJSON *run, const char *list)
{
    for (size_t length; (length = next_word(&list)) > 0; list += length) {
        char name[DFG_MAX_NAME_LENGTH + 1];

        dfg_format(name, sizeof(name), "%.*s", (int)length, list);
        dfg_push(run, "spec.members", cJSON_CreateString(name));
    }
}

void dfg_limits_put(cJSON *run, const struct dfg_sweep_settings *sweep, bool with_deadline)
{
    if (sweep->members)
        put_members(run, sweep->members);
    dfg_put_integer(run, "spec.keepRevisions", sweep->keep_revisions);
    if (sweep->max_pause != DFG_UNKNOWN)
        put_duration(run, "spec.maxPause", sweep->max_pause);
    if (with_deadline)
        put_duration(run, "spec.deadline", sweep->deadline);
    dfg_limits_annotate(run);
}

static bool has_field(const cJSON *object, const char *field)
{
    return dfg_get_key(object, "spec", field) || dfg_get_key(object, "spec.template.spec", field);
}

void dfg_limits_annotate(cJSON *run)
{
    char list[64] = "";

    for (size_t i = 0; i < DFG_COUNT(limit_fields); i++)
        if (has_field(run, limit_fields[i]))
            dfg_append(list, sizeof(list), "%s%s", *list ? "," : "", limit_fields[i]);
    if (*list)
        dfg_put_key(run, "metadata.annotations", DFG_LIMITS_ANNOTATION, cJSON_CreateString(list));
}

static enum defrag_code refuse_lost(const struct dfg_schema_reader *reader, const cJSON *annotation,
                                    const char *field, size_t length)
{
    char path[80];

    dfg_format(path, sizeof(path), "spec.%.*s", (int)length, field);
    dfg_schema_refuse(reader, annotation, path,
                      "is missing, but the annotation %s lists it; the installed CRD may have "
                      "dropped it",
                      annotation->string);
    return dfg_hint(reader->err,
                    "Without that limit the run could do more than was asked. Give the original "
                    "manifest to run -f, or remove the annotation to go on without the limit.");
}

static enum defrag_code check_listed(const struct dfg_schema_reader *reader, const cJSON *object)
{
    const cJSON *annotation = dfg_get_key(object, "metadata.annotations", DFG_LIMITS_ANNOTATION);
    const char *word = dfg_as_string(annotation);

    for (size_t length; (length = next_word(&word)) > 0; word += length) {
        char field[64];

        dfg_format(field, sizeof(field), "%.*s", (int)length, word);
        if (!has_field(object, field))
            return refuse_lost(reader, annotation, word, length);
    }
    return DEFRAG_OK;
}

/* The copy that kubectl apply keeps of what it sent, or NULL. The caller deletes it. */
static cJSON *last_applied(const cJSON *object)
{
    const char *text = dfg_as_string(dfg_get_key(object, "metadata.annotations", LAST_APPLIED));

    return *text ? dfg_json_parse(text, strlen(text)) : NULL;
}

/* This covers manifests that were written by hand. */
static enum defrag_code check_applied(const struct dfg_schema_reader *reader, const cJSON *object)
{
    const cJSON *annotation = dfg_get_key(object, "metadata.annotations", LAST_APPLIED);
    cJSON *applied = last_applied(object);
    const char *lost = NULL;

    for (size_t i = 0; !lost && i < DFG_COUNT(limit_fields); i++)
        if (has_field(applied, limit_fields[i]) && !has_field(object, limit_fields[i]))
            lost = limit_fields[i];
    cJSON_Delete(applied);
    return lost ? refuse_lost(reader, annotation, lost, strlen(lost)) : DEFRAG_OK;
}

enum defrag_code dfg_limits_check_kept(const struct dfg_schema_reader *reader, const cJSON *object)
{
    return check_listed(reader, object) ? reader->err->code : check_applied(reader, object);
}

/* Reads and writes what a saved plan showed. That is in an annotation, as the API server drops the
 * status of a new object. Older plans have only their status. */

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
    cJSON *applied = last_applied(object);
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
