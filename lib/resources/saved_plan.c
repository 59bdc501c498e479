/* A saved plan does what it showed, or nothing. It keeps its cluster, its members and its revision
 * in annotations, and lists the flags that have no field, so that its runner must repeat them. */
#include "resources/saved_plan.h"

#include "core/step.h"
#include "kube/names.h"
#include "options/options.h"
#include "options/table.h"
#include "report/suggest.h"

#include <inttypes.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGEST_PREFIX "sha256:"
#define DIGEST_BYTES 12

/* An option of the sweep that is in neither list must be exactly as it was in the plan. */
static const char *const free_to_differ[] = { "wait", "defrag-timeout", "hook-timeout",
                                              "etcd-storage-quota-bytes", NULL };
static const char *const free_to_add[] = {
    "snapshot", "data-dir", "before-member", "after-member", "wait-between-defrags", NULL
};

struct value {
    char text[256];
};

static bool is_among(const struct dfg_option *option, const char *const *names)
{
    while (*names && strcmp(*names, option->info.name) != 0)
        names++;
    return *names != NULL;
}

/* Most of these change a safety rule or belong to the runner's machine, so no manifest sets them.
 */
static bool is_listed_in_plans(const struct dfg_option *option)
{
    size_t start = offsetof(struct defrag_options, sweep);

    return option->offset >= start && option->offset < start + sizeof(struct dfg_sweep_settings) &&
           !dfg_option_field(option->info.name) && !is_among(option, free_to_differ);
}

/* A hook may hold a secret, and a list of words has no place for a space. */
static struct value text_value(const struct dfg_option *option, const char *text)
{
    struct value value = { "" };
    unsigned char digest[SHA256_DIGEST_LENGTH];

    if (!text)
        return value;
    dfg_format(value.text, sizeof(value.text), "%s", text);
    if (strcmp(value.text, text) == 0 && !strchr(text, ' ') &&
        strcmp(option->info.group, "Hooks") != 0 && !dfg_starts_with(text, DIGEST_PREFIX))
        return value;
    SHA256((const unsigned char *)text, strlen(text), digest);
    dfg_format(value.text, sizeof(value.text), DIGEST_PREFIX);
    for (size_t i = 0; i < DIGEST_BYTES; i++)
        dfg_append(value.text, sizeof(value.text), "%02x", digest[i]);
    return value;
}

static bool holds_text(const struct dfg_option *option)
{
    return option->type == DFG_OPTION_TEXT || option->type == DFG_OPTION_CHOICE ||
           option->type == DFG_OPTION_NAMES || option->type == DFG_OPTION_HOST ||
           option->type == DFG_OPTION_NAMESPACE;
}

/* The setting that is in force, however it was spelled: 0.5 is 50%. */
static struct value value_in(const struct defrag_options *options, const struct dfg_option *option)
{
    const void *field = (const char *)options + option->offset;
    struct value value;

    if (holds_text(option))
        return text_value(option, *(const char *const *)field);

    int64_t number = option->type == DFG_OPTION_BOOLEAN ? *(const bool *)field
                     : option->type == DFG_OPTION_SHARE ? (int64_t)(*(const double *)field * 1e6)
                                                        : *(const int64_t *)field;
    dfg_format(value.text, sizeof(value.text), "%" PRId64, number);
    return value;
}

/* text is a value as a plan lists it, or NULL for the default. */
static bool has_value(const struct defrag_options *options, const struct dfg_option *option,
                      const char *text)
{
    struct defrag_options parsed = { 0 };
    struct defrag_error unused;

    if (text && holds_text(option))
        return strcmp(value_in(options, option).text, text) == 0;
    text = text ? text : option->info.fallback;
    if (!text)
        dfg_option_clear(&parsed, option);
    else if (dfg_option_parse(&parsed, option, text, option->info.name, &unused) != DEFRAG_OK)
        return false;
    return strcmp(value_in(options, option).text, value_in(&parsed, option).text) == 0;
}

static void put_flags(cJSON *run, const struct defrag_options *options)
{
    char flags[4096] = "";

    for (const struct dfg_option *option = dfg_option_table;
         option < dfg_option_table + dfg_option_count; option++) {
        bool no_rest = option->type == DFG_OPTION_REST && options->sweep.wait_between_defrags == 0;

        if (is_listed_in_plans(option) && !no_rest && !has_value(options, option, NULL))
            dfg_append(flags, sizeof(flags), "%s--%s=%s", *flags ? " " : "", option->info.name,
                       holds_text(option) ? value_in(options, option).text
                                          : defrag_options_get(options, option->info.name));
    }
    if (*flags)
        dfg_put_key(run, "metadata.annotations", DFG_FLAGS_ANNOTATION, cJSON_CreateString(flags));
}

/* Revisions move on, so the same keepRevisions would discard more later. */
static int64_t last_revision_to_compact(const struct defrag_report *report,
                                        const struct defrag_options *options)
{
    if (report->command != DEFRAG_PLAN || !options->sweep.compaction)
        return options->sweep.compact_at_most;

    int64_t target = dfg_compaction_target(&report->cluster, &options->sweep);
    return target > 1 ? target : 1;
}

/* Pins a plan to what it shows, and the result of a run to the plan that it carried out. */
static void put_review(cJSON *run, const struct defrag_report *report,
                       const struct dfg_reviewed *earlier)
{
    const struct dfg_cluster *cluster = &report->cluster;
    enum defrag_code code = report->result.code;
    char members[DFG_REVIEW_MEMBERS_SIZE] = "";
    struct dfg_reviewed shown = {
        .members = members,
        .rescue = dfg_cluster_nospace(cluster) && (!earlier->members || earlier->rescue),
    };

    DFG_EACH_MEMBER (member, cluster) {
        if (member->record.reason == DFG_NO_REASON ||
            (code != DEFRAG_OK && code != DEFRAG_EDEFERRED && code != DEFRAG_ENOSPACE))
            continue;
        shown.cluster_id = cluster->id;
        if (member->record.outcome == DEFRAG_PENDING)
            dfg_append(members, sizeof(members), "%s%s", *members ? "," : "", member->id_text);
    }
    if (report->command == DEFRAG_PLAN || earlier->members)
        dfg_review_put(run, report->command == DEFRAG_PLAN ? &shown : earlier);
}

/* On another node, --local would mean another member. */
static const char *local_member(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster)
        if (!member->remote)
            return strpbrk(member->name, ", ") ? member->id_text : member->name;
    return NULL;
}

void dfg_saved_plan_put(cJSON *run, const struct defrag_report *report,
                        const struct defrag_options *options, bool spec_has_deadline)
{
    struct dfg_sweep_settings shown = options->sweep;
    int64_t revision = last_revision_to_compact(report, options);

    if (options->sweep.local && !options->sweep.members)
        shown.members = local_member(&report->cluster);
    dfg_limits_put(run, &shown,
                   spec_has_deadline || dfg_option_source(options, "deadline") != DFG_DEFAULT);
    put_review(run, report, &options->sweep.reviewed);
    put_flags(run, options);
    if (revision) {
        char text[24];

        dfg_format(text, sizeof(text), "%" PRId64, revision);
        dfg_put_key(run, "metadata.annotations", DFG_COMPACT_ANNOTATION, cJSON_CreateString(text));
    }
}

/* The runner's own values are not named, as a tenant may read the message. */
struct difference {
    char lacking[512], added[256];
    bool listed[DFG_MAX_OPTIONS];
};

/* word is "--NAME=VALUE", or "--NAME" where the plan does not tell the value. */
static void compare_listed(struct difference *out, char *word, const struct defrag_options *options)
{
    char *value = strchr(word, '=');

    if (value)
        *value++ = '\0';

    const struct dfg_option *option =
        dfg_starts_with(word, "--") ? dfg_option_find(word + 2) : NULL;
    if (option && is_listed_in_plans(option)) {
        out->listed[dfg_option_index(option)] = true;
        if (value ? has_value(options, option, value) : !has_value(options, option, NULL))
            return;
    }
    if (value && !dfg_starts_with(value, DIGEST_PREFIX))
        value[-1] = '=';
    dfg_append_shell_word(out->lacking, sizeof(out->lacking), word);
}

static bool needs_fewer_members(const struct dfg_spec *spec, int64_t min_available)
{
    return min_available != DFG_UNKNOWN &&
           (spec->min_available == DFG_UNKNOWN || min_available < spec->min_available);
}

static void compare_unlisted(struct difference *out, const struct dfg_spec *spec,
                             const struct defrag_options *options)
{
    if (options->sweep.compaction && !spec->compaction)
        dfg_append(out->added, sizeof(out->added), " --compaction");
    if (needs_fewer_members(spec, options->sweep.min_available))
        dfg_append(out->added, sizeof(out->added), " --min-available");
    for (size_t i = 0; i < dfg_option_count; i++) {
        const struct dfg_option *option = &dfg_option_table[i];
        /* An older plan cannot tell which flags it had, but this one did not exist. */
        bool would_be_listed =
            spec->review.lists_all_flags || (option->traits & DFG_TRAIT_FLAG_ONLY);

        if (would_be_listed && is_listed_in_plans(option) && !out->listed[i] &&
            !is_among(option, free_to_add) && !has_value(options, option, NULL))
            dfg_append(out->added, sizeof(out->added), " --%s", option->info.name);
    }
}

static enum defrag_code check_flags(const struct dfg_spec *spec,
                                    const struct defrag_options *options, struct defrag_error *err)
{
    struct difference difference = { 0 };
    char *words = NULL, *rest = NULL;

    if (asprintf(&words, "%s%s", spec->flags, spec->review.implied_flags) < 0)
        return dfg_fail_memory(err);
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        compare_listed(&difference, word, options);
    free(words);
    if (spec->review.is_plan)
        compare_unlisted(&difference, spec, options);

    /* In backticks, as these are flags to every reader. */
    if (*difference.lacking) {
        dfg_fail(err, DEFRAG_EINVAL,
                 "the manifest was saved with flags that its runner lacks: `%s`",
                 difference.lacking + 1);
        return dfg_hint(err, "Give it to run -f with the same values, or make a new plan.");
    }
    if (*difference.added) {
        dfg_fail(err, DEFRAG_EINVAL, "the runner would go beyond the plan, with: `%s`",
                 difference.added + 1);
        return dfg_hint(err, "Give it to run -f without those flags and their variables, or make a "
                             "new plan with them.");
    }
    return DEFRAG_OK;
}

/* As a flag and a field, the two escape the check of the options. */
static enum defrag_code check_deleting_events(const struct dfg_spec *spec,
                                              const struct defrag_options *options,
                                              struct defrag_error *err)
{
    bool compacts = dfg_option_source(options, "compaction") != DFG_DEFAULT
                        ? options->sweep.compaction
                        : spec->compaction;

    if (!options->sweep.delete_events || (compacts && spec->limits.keep_revisions <= 0))
        return DEFRAG_OK;
    return dfg_fail(err, DEFRAG_EINVAL,
                    "--delete-events needs a compaction that keeps no revisions, which the "
                    "manifest does not ask for");
}

/* The record of a run may be older than spec.members. */
static bool left_members_out(const cJSON *object)
{
    const cJSON *rows = dfg_get(object, "status.members"), *row = NULL;

    cJSON_ArrayForEach (row, rows)
        if (dfg_has_string(row, "reason", dfg_reason_name(DFG_NOT_SELECTED)) ||
            dfg_has_string(row, "reason", dfg_reason_name(DFG_NOT_LOCAL)))
            return true;
    return false;
}

enum defrag_code dfg_saved_plan_check(const cJSON *object, const struct dfg_spec *spec,
                                      const struct defrag_options *options,
                                      struct defrag_error *err)
{
    if (!spec->review.is_plan && left_members_out(object) && !*spec->limits.members &&
        !options->sweep.members && !options->sweep.local) {
        dfg_fail(
            err, DEFRAG_EINVAL,
            "the manifest's status shows that members were left out, but spec.members is missing");
        return dfg_hint(err, "Add that field, or remove the status to run the spec as it stands.");
    }
    if (dfg_limits_check_members(&spec->limits, &options->sweep, err) ||
        check_flags(spec, options, err) || check_deleting_events(spec, options, err))
        return err->code;
    return DEFRAG_OK;
}

static bool is_shorter(int64_t field, int64_t option)
{
    return field != DFG_UNKNOWN && field < option;
}

static void warn_of_stricter(struct defrag_report *report, const struct defrag_options *given,
                             const char *field, const char *flag)
{
    if (dfg_option_source(given, flag) != DFG_DEFAULT)
        dfg_report_warn(report, &given->caller,
                        "the manifest's %s is stricter than --%s=%s, so it counts", field, flag,
                        defrag_options_get(given, flag));
}

void dfg_saved_plan_warn(struct defrag_report *report, const struct dfg_spec *spec,
                         const struct defrag_options *given)
{
    const struct dfg_limits *limits = &spec->limits;

    if (limits->keep_revisions > given->sweep.keep_revisions)
        warn_of_stricter(report, given, "keepRevisions", "keep-revisions");
    if (is_shorter(limits->max_pause, given->sweep.max_pause))
        warn_of_stricter(report, given, "maxPause", "max-pause");
    if (is_shorter(limits->deadline, given->sweep.deadline))
        warn_of_stricter(report, given, "deadline", "deadline");
    if (spec->compact_at_most && dfg_option_source(given, "keep-revisions") == DFG_FROM_FLAG)
        dfg_report_warn(report, &given->caller,
                        "the saved plan compacts no further than revision %" PRId64
                        ", whatever --keep-revisions says",
                        spec->compact_at_most);
    if (given->sweep.compaction && !spec->compaction)
        dfg_report_warn(report, &given->caller,
                        "--compaction goes beyond the manifest, which asks for none");
    if (needs_fewer_members(spec, given->sweep.min_available))
        dfg_report_warn(report, &given->caller,
                        "--min-available=%" PRId64
                        " replaces the manifest's need for healthy members",
                        given->sweep.min_available);
}

/* A compaction, or time, can make a member due that the plan did not show. */
static void name_members_left_out(struct defrag_report *report, const struct dfg_spec *spec)
{
    char names[512] = "";

    DFG_EACH_MEMBER (member, &report->cluster)
        if (member->record.reason == DFG_NOT_SELECTED)
            dfg_append(names, sizeof(names), "%s%s", *names ? ", " : "", member->name);
    if (*names && spec->review.is_plan && !*spec->limits.members)
        dfg_hint(&report->result,
                 "The saved plan leaves out %s, due or not. A new plan would tell.", names);
}

void dfg_saved_plan_advise(struct defrag_report *report, const struct dfg_spec *spec)
{
    bool still_full = report->result.code == DEFRAG_ENOSPACE;

    name_members_left_out(report, spec);
    if (report->reason == DFG_PAUSE_TOO_LONG && spec->limits.max_pause != DFG_UNKNOWN)
        dfg_hint(&report->result, "The manifest sets maxPause, which no flag can raise.");
    if (still_full && spec->compact_at_most)
        dfg_hint(&report->result,
                 "The saved plan compacts no further than revision %" PRId64
                 ". To go further, leave out -f.",
                 spec->compact_at_most);
    else if (still_full && spec->limits.keep_revisions > 0)
        dfg_hint(&report->result, "The manifest sets keepRevisions, which no flag can lower.");
}
