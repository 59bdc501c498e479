/* Keeping a saved plan from doing more than it showed. */
#include "kube/resources/saved_plan.h"

#include "core/step.h"
#include "kube/client/names.h"
#include "options/values.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* These options change what a run does, and have no field. Most also change a safety rule, which a
 * manifest must not be able to do. So a plan only lists them, and the runner has to repeat them. */
static const struct repeated_flag {
    const char *name;
    size_t size; /* Of its field in the options. */
} repeated_flags[] = {
    { "local", sizeof(bool) },         { "wait-between-defrags", sizeof(int64_t) },
    { "move-leader", sizeof(bool) },   { "lock", sizeof(bool) },
    { "auto-disalarm", sizeof(bool) }, { "disalarm-threshold", sizeof(double) },
};

/* Compares values and not their spelling: 0.5 is 50%. */
static bool has_value(const struct defrag_options *options, const struct repeated_flag *flag,
                      const char *text)
{
    const struct dfg_option *option = dfg_option_find(flag->name);
    struct defrag_options parsed = { 0 };
    struct defrag_error unused;

    return dfg_option_parse(&parsed, option, text, flag->name, &unused) == DEFRAG_OK &&
           memcmp((const char *)options + option->offset, (const char *)&parsed + option->offset,
                  flag->size) == 0;
}

static void put_flags(cJSON *run, const struct defrag_options *options)
{
    char flags[512] = "";

    for (size_t i = 0; i < DFG_COUNT(repeated_flags); i++) {
        const struct repeated_flag *flag = &repeated_flags[i];
        const struct dfg_option *option = dfg_option_find(flag->name);
        bool no_rest = option->type == DFG_OPTION_REST && options->sweep.wait_between_defrags == 0;

        if (!no_rest && !has_value(options, flag, option->info.fallback))
            dfg_append(flags, sizeof(flags), "%s--%s=%s", *flags ? " " : "", flag->name,
                       defrag_options_get(options, flag->name));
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
    put_flags(run, options);
    if (revision) {
        char text[24];

        dfg_format(text, sizeof(text), "%" PRId64, revision);
        dfg_put_key(run, "metadata.annotations", DFG_COMPACT_ANNOTATION, cJSON_CreateString(text));
    }
}

/* word is "--NAME=VALUE". */
static bool is_repeated(const struct defrag_options *options, const char *word)
{
    for (size_t i = 0; i < DFG_COUNT(repeated_flags); i++) {
        char start[64];

        dfg_format(start, sizeof(start), "--%s=", repeated_flags[i].name);
        if (dfg_starts_with(word, start))
            return has_value(options, &repeated_flags[i], word + strlen(start));
    }
    return false;
}

static enum defrag_code check_flags(const char *flags, const struct defrag_options *options,
                                    struct defrag_error *err)
{
    char *words = strdup(flags), *rest = NULL;
    char missing[256] = "";

    if (!words)
        return dfg_fail_memory(err);
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        if (!is_repeated(options, word))
            dfg_append_shell_word(missing, sizeof(missing), word);
    free(words);
    if (!*missing)
        return DEFRAG_OK;
    dfg_fail(err, DEFRAG_EINVAL, "the manifest was saved with flags that this command lacks:%s",
             missing);
    return dfg_hint(err, "Repeat them, or remove the annotation %s to go on without them.",
                    DFG_FLAGS_ANNOTATION);
}

/* Every run has a start time, and no plan has. */
static bool is_plan(const cJSON *object)
{
    return dfg_get(object, "status.phase") && !dfg_get(object, "status.startedAt");
}

static bool left_members_out(const cJSON *object)
{
    const cJSON *rows = dfg_get(object, "status.members"), *row = NULL;

    cJSON_ArrayForEach (row, rows)
        if (dfg_has_string(row, "reason", dfg_reason_name(DFG_NOT_SELECTED)) ||
            dfg_has_string(row, "reason", dfg_reason_name(DFG_NOT_LOCAL)))
            return true;
    return false;
}

/* A file may lack its limits while its status shows that it had some. */
static const char *why_status_forbids(const cJSON *object, const struct dfg_spec *spec,
                                      const struct defrag_options *options)
{
    if (is_plan(object) && dfg_has_string(object, "status.phase", "Failed"))
        return "the manifest is a plan that failed, so it showed nothing to do";
    if (left_members_out(object) && !*spec->limits.members && !options->sweep.members &&
        !options->sweep.local)
        return "the manifest's status shows that members were left out, but spec.members is "
               "missing";
    if (is_plan(object) && spec->compaction && !spec->compact_at_most)
        return "the manifest is a plan that compacts, but it lacks the "
               "annotation " DFG_COMPACT_ANNOTATION " that says how far";
    return NULL;
}

enum defrag_code dfg_saved_plan_check(const cJSON *object, const struct dfg_spec *spec,
                                      const struct defrag_options *options,
                                      struct defrag_error *err)
{
    const char *problem = why_status_forbids(object, spec, options);

    if (problem) {
        dfg_fail(err, DEFRAG_EINVAL, "%s", problem);
        return dfg_hint(err, "Make a new plan, or remove the status to run the spec as it stands.");
    }
    if (is_plan(object) && options->sweep.compaction && !spec->compaction &&
        dfg_option_source(options, "compaction") != DFG_FROM_FLAG) {
        dfg_fail(err, DEFRAG_EINVAL, "ETCD_DEFRAG_COMPACTION is set, but the plan did not compact");
        return dfg_hint(err, "Unset it, or give --compaction if you mean to discard history.");
    }
    if (dfg_limits_check_members(&spec->limits, &options->sweep, err) != DEFRAG_OK)
        return err->code;
    return check_flags(spec->flags, options, err);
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
    if (given->sweep.min_available != DFG_UNKNOWN &&
        given->sweep.min_available != spec->min_available &&
        (spec->min_available == DFG_UNKNOWN || given->sweep.min_available < spec->min_available))
        dfg_report_warn(report, &given->caller,
                        "--min-available=%" PRId64
                        " replaces the manifest's need for healthy members",
                        given->sweep.min_available);
}

void dfg_saved_plan_advise(struct defrag_report *report, const struct dfg_spec *spec)
{
    bool still_full = report->result.code == DEFRAG_ENOSPACE;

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
