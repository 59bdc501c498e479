/* Refuses options that contradict each other or the command. */
#include "options/conflicts.h"

#include "options/options.h"
#include "options/table.h"
#include "util/text.h"

#include <string.h>

/* Refuses a rule whose fields contradict each other. */

static int64_t free_space_floor(const struct dfg_rule *rule)
{
    return rule->free_space_above ? rule->free_space_above : DFG_DEFAULT_FREE_SPACE;
}

enum defrag_code dfg_rule_check(const struct dfg_rule *rule, enum dfg_spelling spelling,
                                struct defrag_error *err)
{
    static const struct {
        const char *all, *free, *usage, *reclaim;
    } spellings[] = {
        [DFG_AS_FLAGS] = { "--all", "--free-space-above", "--quota-usage-above", "--min-reclaim" },
        [DFG_AS_FIELDS] = { "all", "freeSpaceAbove", "quotaUsageAbove", "minReclaim" },
    };
    const char *all = spellings[spelling].all;
    const char *free_space = spellings[spelling].free;
    const char *usage = spellings[spelling].usage;
    const char *reclaim = spellings[spelling].reclaim;
    const char *threshold = rule->free_space_above    ? free_space
                            : rule->quota_usage_above ? usage
                            : rule->min_reclaim       ? reclaim
                                                      : NULL;

    if (rule->expression && (rule->all || threshold))
        return dfg_fail(err, DEFRAG_EINVAL, "--defrag-rule cannot be combined with %s",
                        rule->all ? all : threshold);
    if (rule->all && threshold)
        return dfg_fail(err, DEFRAG_EINVAL, "%s cannot be combined with %s", all, threshold);
    if (rule->free_space_above < 0 || rule->min_reclaim < 0)
        return dfg_fail(err, DEFRAG_EINVAL, "%s must be above zero",
                        rule->min_reclaim < 0 ? reclaim : free_space);
    if (rule->min_reclaim && !rule->quota_usage_above)
        return dfg_fail(err, DEFRAG_EINVAL, "%s needs %s", reclaim, usage);
    if (rule->min_reclaim > free_space_floor(rule))
        return dfg_fail(err, DEFRAG_EINVAL, "%s (%s) may not exceed %s (%s%s)", reclaim,
                        DFG_SIZE(rule->min_reclaim), free_space, DFG_SIZE(free_space_floor(rule)),
                        rule->free_space_above ? "" : " by default");
    return DEFRAG_OK;
}

#define MAX_REASON 120

static enum defrag_code refuse_for_command(const struct defrag_option_info *info,
                                           struct defrag_error *err)
{
    static const char *const names[] = { "status", "plan", "run", "reconcile", "hold" };
    const char *comma = "";

    dfg_fail(err, DEFRAG_EINVAL, "--%s does not apply to this command, but only to", info->name);
    for (size_t i = 0; i < DFG_COUNT(names); i++) {
        if (info->commands & 1U << i) {
            dfg_append(err->message, sizeof(err->message), "%s %s", comma, names[i]);
            comma = ",";
        }
    }
    return DEFRAG_EINVAL;
}

static enum defrag_code check_conflicts(const struct defrag_options *options,
                                        enum defrag_command command, struct defrag_error *err)
{
    const struct dfg_rule *rule = &options->sweep.rule;
    const struct dfg_hook_settings *hooks = &options->sweep.hooks;

    for (size_t i = 0; i < dfg_option_count; i++)
        if (options->source[i] == DFG_FROM_FLAG && !(dfg_option_table[i].info.commands & command))
            return refuse_for_command(&dfg_option_table[i].info, err);
    if (options->command.filename && (rule->all || rule->expression || rule->free_space_above ||
                                      rule->quota_usage_above || rule->min_reclaim))
        return dfg_fail(err, DEFRAG_EINVAL,
                        "-f cannot be combined with a rule flag: the manifest holds the rule");
    if (dfg_option_is_flag(options, "discovery-srv") && dfg_option_is_flag(options, "endpoints"))
        return dfg_fail(err, DEFRAG_EINVAL, "--discovery-srv cannot be combined with --endpoints");
    if (dfg_option_is_flag(options, "under") && !options->command.prefixes)
        return dfg_fail(err, DEFRAG_EINVAL, "--under needs --prefixes");
    if (options->command.under && strlen(options->command.under) > DFG_MAX_UNDER)
        return dfg_fail(err, DEFRAG_EINVAL, "--under takes up to %d bytes", DFG_MAX_UNDER);
    if (hooks->drain && !options->sweep.local)
        return dfg_fail(err, DEFRAG_EINVAL,
                        "--drain needs --local: it moves only this node's own clients");
    if (options->sweep.local && options->sweep.members)
        return dfg_fail(err, DEFRAG_EINVAL, "--local cannot be combined with --member");
    if (dfg_option_is_flag(options, "keep-revisions") && !options->sweep.compaction &&
        !options->command.filename && command != DEFRAG_RECONCILE)
        return dfg_fail(err, DEFRAG_EINVAL, "--keep-revisions needs --compaction");
    if (options->sweep.delete_events && !options->sweep.compaction && !options->command.filename)
        return dfg_fail(err, DEFRAG_EINVAL,
                        "--delete-events needs --compaction, without which it frees nothing");
    if (options->sweep.delete_events && options->sweep.keep_revisions > 0)
        return dfg_fail(err, DEFRAG_EINVAL,
                        "--delete-events cannot be combined with --keep-revisions, which would "
                        "keep the Events as history");
    if ((hooks->before || hooks->after) && (hooks->before_command || hooks->after_command))
        return dfg_fail(err, DEFRAG_EINVAL,
                        "--before-member and --after-member cannot be combined with the "
                        "program's own hooks");
    return dfg_rule_check(rule, DFG_AS_FLAGS, err);
}

static enum defrag_code check_hold(const struct dfg_hold_settings *hold, struct defrag_error *err)
{
    if (hold->release && hold->length != DFG_UNKNOWN)
        return dfg_fail(err, DEFRAG_EINVAL, "--release cannot be combined with --for");
    if (!hold->release && hold->length == DFG_UNKNOWN)
        return dfg_fail(err, DEFRAG_EINVAL, "hold needs --for, as in --for=2h, or --release");
    if (hold->reason && strlen(hold->reason) > MAX_REASON)
        return dfg_fail(err, DEFRAG_EINVAL, "--reason may have at most %d bytes", MAX_REASON);
    return DEFRAG_OK;
}

/* A reconciler's pod has the variable, and a run by hand there must still end. */
bool defrag_options_select_watch(const struct defrag_options *options)
{
    return options->controller.watch && dfg_option_is_flag(options, "watch");
}

static enum defrag_code check_single_run(const struct defrag_options *options,
                                         struct defrag_error *err)
{
    static const char *const of_guard[] = { "probe-interval", "metrics-listen", "schedule",
                                            "time-zone" };

    if (defrag_options_select_watch(options))
        return dfg_fail(err, DEFRAG_EINVAL, "--watch needs defrag_watch()");
    for (size_t i = 0; i < DFG_COUNT(of_guard); i++)
        if (dfg_option_is_flag(options, of_guard[i]))
            return dfg_fail(err, DEFRAG_EINVAL, "--%s needs --watch", of_guard[i]);
    return DEFRAG_OK;
}

enum defrag_code dfg_options_check_watch(const struct defrag_options *options,
                                         struct defrag_error *err)
{
    const struct {
        bool given;
        const char *flag, *why;
    } refused[] = {
        { options->command.filename, "-f", "a manifest describes one run" },
        { options->command.record, "--record", "the guard does without the API server" },
        { options->sweep.delete_events, "--delete-events", "only a person may decide on that" },
        { dfg_option_is_flag(options, "output"), "-o", "the guard has no result but its log" },
    };

    for (size_t i = 0; i < DFG_COUNT(refused); i++)
        if (refused[i].given)
            return dfg_fail(err, DEFRAG_EINVAL, "--watch cannot be combined with %s: %s",
                            refused[i].flag, refused[i].why);
    if (options->kube.cluster_name && !dfg_options_name_a_cluster(options))
        return dfg_fail(err, DEFRAG_EINVAL,
                        "run --watch looks up no cluster in Kubernetes, so --cluster-name needs "
                        "--endpoints or --preset");
    if (dfg_option_is_flag(options, "time-zone") && options->controller.time_zone &&
        !options->controller.schedule)
        return dfg_fail(err, DEFRAG_EINVAL, "--time-zone needs --schedule");
    return check_conflicts(options, DEFRAG_RUN, err);
}

enum defrag_code dfg_options_check(const struct defrag_options *options,
                                   enum defrag_command command, struct defrag_error *err)
{
    if (command == DEFRAG_RUN && check_single_run(options, err) != DEFRAG_OK)
        return err->code;
    if (command == DEFRAG_STATUS && defrag_options_select_fleet(options))
        return dfg_fail(err, DEFRAG_EINVAL, "-A and -l need defrag_fleet_status()");
    if (command == DEFRAG_HOLD && check_hold(&options->hold, err) != DEFRAG_OK)
        return err->code;
    return check_conflicts(options, command, err);
}

enum defrag_code dfg_options_check_fleet(const struct defrag_options *options,
                                         struct defrag_error *err)
{
    for (size_t i = 0; i < dfg_option_count; i++)
        if (options->source[i] == DFG_FROM_FLAG &&
            dfg_option_is_for_one_cluster(&dfg_option_table[i]))
            return dfg_fail(err, DEFRAG_EINVAL,
                            "--%s is for one cluster, and cannot be combined with -A or -l",
                            dfg_option_table[i].info.name);
    return check_conflicts(options, DEFRAG_STATUS, err);
}
