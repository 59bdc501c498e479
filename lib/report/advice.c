/* Words the advice on a cluster that is near its quota or has nothing due, and suggests runs. */
#include "report/advice.h"

#include "core/assess.h"
#include "core/etcd_version.h"
#include "core/health.h"
#include "report/obstacles.h"
#include "report/suggest.h"

#include <string.h>

void dfg_say(struct dfg_advice *advice, const char *format, ...)
{
    va_list args;

    advice->why->code = DEFRAG_OK;
    advice->why->hint[0] = '\0';
    va_start(args, format);
    dfg_vformat(advice->why->message, sizeof(advice->why->message), format, args);
    va_end(args);
}

void dfg_say_more(struct dfg_advice *advice, const char *format, ...)
{
    size_t used = strlen(advice->why->message);
    va_list args;

    va_start(args, format);
    dfg_vformat(advice->why->message + used, sizeof(advice->why->message) - used, format, args);
    va_end(args);
}

struct defrag_words dfg_members_words(size_t count)
{
    struct defrag_words words;

    dfg_format(words.text, sizeof(words.text), "%zu member%s", count, count == 1 ? "" : "s");
    return words;
}

void dfg_suggest_run_without(struct dfg_advice *advice, const char *omitted, const char *flags)
{
    const struct dfg_cluster *cluster = advice->cluster;
    size_t voters = dfg_cluster_voters(cluster);
    bool unreached = cluster->loopback_only && dfg_count_available(cluster) < voters;
    const struct defrag_options *options = advice->options;
    char left_out[128];
    char more[128] = "";

    dfg_format(left_out, sizeof(left_out), "%s", omitted);
    if (unreached && !options->sweep.local) {
        dfg_append(more, sizeof(more), " --local");
        dfg_append(left_out, sizeof(left_out), " --member");
    }
    if ((unreached || options->sweep.local) && dfg_cluster_full(cluster))
        dfg_append(more, sizeof(more), " --lock=false");
    if (options->sweep.min_available == DFG_UNKNOWN && voters > 0 &&
        (voters <= 2 || cluster->peers_unknown))
        dfg_append(more, sizeof(more), " --min-available=%zu", voters - 1);
    dfg_suggest_without(advice->why, options, left_out, "run%s%s", flags, more);
}

void dfg_suggest_run(struct dfg_advice *advice, const char *flags)
{
    dfg_suggest_run_without(advice, "", flags);
}

void dfg_suggest_compaction(struct dfg_advice *advice)
{
    const struct dfg_sweep_settings *settings = &advice->options->sweep;

    if (!dfg_cluster_nospace(advice->cluster))
        dfg_suggest_run(advice, " --all --compaction --keep-revisions=0");
    else
        dfg_suggest_run(advice, settings->keep_revisions > 0 ? " --compaction --keep-revisions=0"
                                                             : " --compaction");
    if (!settings->snapshot)
        dfg_hint(advice->why,
                 "To be able to undo that, add --snapshot=DIR: it saves the history there first.");
}

static bool has_unsafe_version(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster)
        if (!member->learner && member->seen.answered &&
            dfg_etcd_version_of(member->seen.version).unsafe)
            return true;
    return false;
}

void dfg_hint_at_cost(struct dfg_advice *advice)
{
    size_t voters = dfg_cluster_voters(advice->cluster);

    if (has_unsafe_version(advice->cluster) && !advice->options->sweep.allow_unsafe_version)
        dfg_hint(advice->why,
                 "Upgrade etcd first: on this version, run needs --allow-unsafe-version.");
    if (advice->options->sweep.local ||
        (advice->cluster->loopback_only && dfg_count_available(advice->cluster) < voters))
        dfg_hint(advice->why, "Run this on each node, one node at a time:");
    else if (voters == 1)
        dfg_hint(advice->why, "With one member, every client stalls meanwhile. To go ahead:");
    else if (voters == 2)
        dfg_hint(advice->why, "With two members, there is none to spare meanwhile. To go ahead:");
    else
        dfg_hint(advice->why, "This takes one member at a time, and the leader last:");
}

void dfg_advise_on_deleting(struct dfg_advice *advice)
{
    struct defrag_error *why = advice->why;

    if (advice->report->kubernetes == DFG_NOT_KUBERNETES) {
        dfg_hint(why,
                 "Delete what you can spare with `etcdctl del --prefix PREFIX`, then compact:");
        dfg_suggest_compaction(advice);
        return;
    }
    dfg_hint(why, "This is Kubernetes' store: delete what you can spare with `kubectl delete`.");
    if (dfg_cluster_nospace(advice->cluster)) {
        dfg_hint(why, "Under NOSPACE that fails for namespaces, and for objects with finalizers.");
        dfg_hint(why, "The API server cannot compact under NOSPACE either, so then run:");
        dfg_suggest_compaction(advice);
    } else {
        dfg_hint(
            why,
            "The API server compacts every five minutes, and frees the space within ten. Then:");
        dfg_suggest_run(advice, " --all");
    }
}

static void advise_on_data_in_use(struct dfg_advice *advice)
{
    const struct defrag_report *report = advice->report;

    if (!advice->options->command.prefixes || report->live_bytes == DFG_UNKNOWN) {
        if (report->kubernetes != DFG_NOT_KUBERNETES)
            dfg_hint(advice->why,
                     "What Kubernetes overwrote or deleted is freed within ten minutes.");
        dfg_hint(advice->why, "See what fills the store:");
        dfg_suggest(advice->why, advice->options, "status --prefixes");
        return;
    }
    dfg_hint(advice->why, "Keys and values take %s. The rest is history and overhead.",
             DFG_SIZE(report->live_bytes));
    dfg_advise_on_deleting(advice);
    dfg_hint(advice->why, "Or restart each member in turn with a higher --quota-backend-bytes.");
}

void dfg_advise_on_quota(struct dfg_advice *advice, struct dfg_quota_finding finding)
{
    const struct dfg_member *member = finding.member;
    char flags[64] = " --all";

    if (finding.kind == DFG_QUOTA_FINE)
        return;
    dfg_say_more(advice, ", but %s is at %d%% of its quota, with %s to reclaim", member->name,
                 finding.percent,
                 finding.kind == DFG_QUOTA_RECLAIMABLE ? DFG_SIZE(finding.reclaimable) : "little");
    if (dfg_member_at_quota(member))
        dfg_hint(advice->why, "The next writes will raise NOSPACE.");
    if (finding.kind == DFG_QUOTA_IN_USE) {
        advise_on_data_in_use(advice);
    } else if (member->learner) {
        dfg_hint_at_learner(advice->why, member);
    } else {
        if (member->record.reason == DFG_NOT_SELECTED)
            dfg_append(flags, sizeof(flags), " --member=%s", member->id_text);
        dfg_hint_at_cost(advice);
        dfg_suggest_run(advice, flags);
    }
}

static void advise_on_passed_over(struct dfg_advice *advice, const struct dfg_member *member)
{
    dfg_say_more(advice, ", though %s could give back %s of its %s", member->name,
                 DFG_SIZE(member->seen.db_size - dfg_member_in_use(member)),
                 DFG_SIZE(member->seen.db_size));
    dfg_hint(advice->why, "etcd reuses that space, so shrinking the file is optional.");
    dfg_hint_at_cost(advice);
    dfg_suggest_run(advice, " --all");
}

void dfg_say_nothing_is_due(struct dfg_advice *advice, const char *lead_in)
{
    struct dfg_quota_finding pressure = dfg_find_quota_pressure(advice->cluster);
    const struct dfg_member *passed_over = dfg_find_passed_over(advice->cluster);
    char rule[256];

    int64_t largest = 0;

    DFG_EACH_MEMBER (member, advice->cluster) {
        if (dfg_member_is_spared(member)) {
            dfg_say(advice, "%snothing to do for now: %s is due, but is left out (%s)", lead_in,
                    member->name, dfg_reason_phrase(member->record.reason));
            return;
        }
        largest = member->seen.db_size > largest ? member->seen.db_size : largest;
    }
    dfg_rule_describe(rule, sizeof(rule), &advice->options->sweep.rule, largest);
    dfg_say(advice, "%snothing to do: no %smember is due (the rule: %s)", lead_in,
            advice->options->sweep.members ? "selected voting "
            : advice->options->sweep.local ? "local "
                                           : "",
            rule);
    if (pressure.kind != DFG_QUOTA_FINE)
        dfg_advise_on_quota(advice, pressure);
    else if (passed_over)
        advise_on_passed_over(advice, passed_over);
}
