/* The words of a verdict on a writable cluster, and of the end of a run. */
#include "report/advice.h"

#include "core/checks.h"
#include "core/etcd_version.h"
#include "core/health.h"
#include "sweep/survey.h"

#include <string.h>

void dfg_say(struct dfg_state *state, const char *format, ...)
{
    va_list args;

    state->why->code = DEFRAG_OK;
    state->why->hint[0] = '\0';
    va_start(args, format);
    dfg_vformat(state->why->message, sizeof(state->why->message), format, args);
    va_end(args);
}

void dfg_say_more(struct dfg_state *state, const char *format, ...)
{
    size_t used = strlen(state->why->message);
    va_list args;

    va_start(args, format);
    dfg_vformat(state->why->message + used, sizeof(state->why->message) - used, format, args);
    va_end(args);
}

struct defrag_words dfg_members_words(size_t count)
{
    struct defrag_words words;

    dfg_format(words.text, sizeof(words.text), "%zu member%s", count, count == 1 ? "" : "s");
    return words;
}

void dfg_suggest_run_with(struct dfg_state *state, const struct defrag_options *options,
                          const char *flags)
{
    const struct dfg_cluster *cluster = state->cluster;
    size_t voters = dfg_cluster_voters(cluster);
    bool unreached = cluster->loopback_only && dfg_count_available(cluster) < voters;
    struct defrag_options repeated = *options;
    char more[128] = "";

    if (unreached && !options->sweep.local) {
        dfg_append(more, sizeof(more), " --local");
        dfg_options_forget(&repeated, "member");
    }
    if ((unreached || options->sweep.local) && dfg_cluster_full(cluster))
        dfg_append(more, sizeof(more), " --lock=false");
    if (options->sweep.min_available == DFG_UNKNOWN && voters > 0 &&
        (voters <= 2 || cluster->peers_unknown))
        dfg_append(more, sizeof(more), " --min-available=%zu", voters - 1);
    dfg_suggest(state->why, &repeated, "run%s%s", flags, more);
}

void dfg_suggest_run(struct dfg_state *state, const char *flags)
{
    dfg_suggest_run_with(state, state->options, flags);
}

const char *dfg_compaction_flags(const struct dfg_state *state)
{
    if (!dfg_cluster_nospace(state->cluster))
        return " --all --compaction --keep-revisions=0";
    return state->options->sweep.keep_revisions > 0 ? " --compaction --keep-revisions=0"
                                                    : " --compaction";
}

static bool has_unsafe_version(const struct dfg_cluster *cluster)
{
    DFG_EACH_MEMBER (member, cluster)
        if (!member->learner && member->seen.answered &&
            dfg_etcd_version_of(member->seen.version).unsafe)
            return true;
    return false;
}

void dfg_state_the_cost(struct dfg_state *state)
{
    size_t voters = dfg_cluster_voters(state->cluster);

    if (has_unsafe_version(state->cluster) && !state->options->sweep.allow_unsafe_version)
        dfg_hint(state->why,
                 "Upgrade etcd first: on this version, run needs --allow-unsafe-version.");
    if (state->options->sweep.local ||
        (state->cluster->loopback_only && dfg_count_available(state->cluster) < voters))
        dfg_hint(state->why, "Run this on each node, one node at a time:");
    else if (voters == 1)
        dfg_hint(state->why, "With one member, every client stalls meanwhile. To go ahead:");
    else if (voters == 2)
        dfg_hint(state->why, "With two members, there is none to spare meanwhile. To go ahead:");
    else
        dfg_hint(state->why, "This takes one member at a time, and the leader last:");
}

void dfg_advise_on_deleting(struct dfg_state *state)
{
    struct defrag_error *why = state->why;

    if (state->report->kubernetes == DFG_NOT_KUBERNETES) {
        dfg_hint(why,
                 "Delete what you can spare with `etcdctl del --prefix PREFIX`, then compact:");
        dfg_suggest_run(state, dfg_compaction_flags(state));
        return;
    }
    dfg_hint(why, "This is Kubernetes' store: delete what you can spare with `kubectl delete`.");
    if (dfg_cluster_nospace(state->cluster)) {
        dfg_hint(why, "Under NOSPACE that fails for namespaces, and for objects with finalizers.");
        dfg_hint(why, "The API server cannot compact under NOSPACE either, so then run:");
        dfg_suggest_run(state, dfg_compaction_flags(state));
    } else {
        dfg_hint(
            why,
            "The API server compacts every five minutes, and frees the space within ten. Then:");
        dfg_suggest_run(state, " --all");
    }
}

static void advise_on_data_in_use(struct dfg_state *state)
{
    const struct defrag_report *report = state->report;

    if (!state->options->command.prefixes || report->live_bytes == DFG_UNKNOWN) {
        if (report->kubernetes != DFG_NOT_KUBERNETES)
            dfg_hint(state->why,
                     "What Kubernetes overwrote or deleted is freed within ten minutes.");
        dfg_hint(state->why, "See what fills the store:");
        dfg_suggest(state->why, state->options, "status --prefixes");
        return;
    }
    dfg_hint(state->why, "Keys and values take %s. The rest is history and overhead.",
             DFG_SIZE(report->live_bytes));
    dfg_advise_on_deleting(state);
    dfg_hint(state->why, "Or restart each member in turn with a higher --quota-backend-bytes.");
}

void dfg_advise_on_quota(struct dfg_state *state, struct dfg_quota_finding finding)
{
    const struct dfg_member *member = finding.member;
    char flags[64] = " --all";

    if (finding.kind == DFG_QUOTA_FINE)
        return;
    dfg_say_more(state, ", but %s is at %d%% of its quota, with %s to reclaim", member->name,
                 finding.percent,
                 finding.kind == DFG_QUOTA_RECLAIMABLE ? DFG_SIZE(finding.reclaimable) : "little");
    if (dfg_member_at_quota(member))
        dfg_hint(state->why, "The next writes will raise NOSPACE.");
    if (finding.kind == DFG_QUOTA_IN_USE) {
        advise_on_data_in_use(state);
    } else if (member->learner) {
        dfg_hint_at_learner(state->why, member);
    } else {
        if (member->record.reason == DFG_NOT_SELECTED)
            dfg_append(flags, sizeof(flags), " --member=%s", member->id_text);
        dfg_state_the_cost(state);
        dfg_suggest_run(state, flags);
    }
}

static void advise_on_passed_over(struct dfg_state *state, const struct dfg_member *member)
{
    dfg_say_more(state, ", though %s could give back %s of its %s", member->name,
                 DFG_SIZE(member->seen.db_size - dfg_member_in_use(member)),
                 DFG_SIZE(member->seen.db_size));
    dfg_hint(state->why, "etcd reuses that space, so shrinking the file is optional.");
    dfg_state_the_cost(state);
    dfg_suggest_run(state, " --all");
}

void dfg_say_nothing_is_due(struct dfg_state *state, const char *lead_in)
{
    struct dfg_quota_finding pressure = dfg_find_quota_pressure(state->cluster);
    const struct dfg_member *passed_over = dfg_find_passed_over(state->cluster);
    char rule[256];

    dfg_rule_describe(rule, sizeof(rule), &state->options->sweep.rule);
    dfg_say(state, "%snothing to do: no %smember is due (the rule: %s)", lead_in,
            state->options->sweep.members ? "selected voting "
            : state->options->sweep.local ? "local "
                                          : "",
            rule);
    if (pressure.kind != DFG_QUOTA_FINE)
        dfg_advise_on_quota(state, pressure);
    else if (passed_over)
        advise_on_passed_over(state, passed_over);
}

static void describe_work(char *out, size_t size, const struct defrag_report *report)
{
    size_t done = dfg_report_count(report, DEFRAG_DEFRAGMENTED);
    int64_t reclaimed = 0;

    *out = '\0';
    if (report->compacted_to != DFG_UNKNOWN)
        dfg_append(out, size, "compacted to revision %lld", (long long)report->compacted_to);
    if (done > 0)
        dfg_append(out, size, "%sdefragmented %s", *out ? ", " : "", dfg_members_words(done).text);
    if (dfg_cluster_reclaimed(&reclaimed, &report->cluster))
        dfg_append(out, size, reclaimed < 0 ? ", which grew by %s" : ", reclaimed %s",
                   DFG_SIZE(reclaimed < 0 ? -reclaimed : reclaimed));
    if (report->disarmed)
        dfg_append(out, size, "%sdisarmed NOSPACE: the cluster is writable again",
                   *out ? ", " : "");
}

static void warn_of_leftovers(struct dfg_state *state)
{
    DFG_EACH_MEMBER (member, state->cluster)
        if (member->record.reason == DFG_UNHEALTHY)
            dfg_report_warn(state->report, &state->caller, "%s was left out, as it is %s: %s",
                            member->name, dfg_health_name(member->seen.health),
                            member->seen.problem);
}

void dfg_conclude_run(struct dfg_state *state)
{
    struct defrag_error *why = state->why;
    bool nospace = dfg_cluster_nospace(state->cluster);
    bool member_failed = dfg_report_count(state->report, DEFRAG_FAILED) > 0;
    char work[256];

    state->report->disarmed &= !nospace;
    describe_work(work, sizeof(work), state->report);
    if (state->reason == DFG_COMPLETE) {
        state->history = (struct dfg_history){ 0 }; /* The run may have changed it. */
        dfg_survey_history(state);
    }
    dfg_warn_of_members(state, state->cluster);
    if (state->reason == DFG_COMPLETE && nospace) {
        dfg_explain_nospace(state, state->cluster, dfg_survey_filling(state, NULL));
    } else if (state->reason == DFG_COMPLETE) {
        warn_of_leftovers(state);
        if (*work) {
            dfg_say(state, "%s", work);
            dfg_advise_on_quota(state, dfg_find_quota_pressure(state->cluster));
        } else {
            dfg_say_nothing_is_due(state, "");
        }
    } else if (state->reason == DFG_CANCELLED && !member_failed) {
        dfg_fail(why, DEFRAG_ECANCELLED, "stopped on request, with nothing in flight; %s",
                 *work ? work : "no member was touched");
        dfg_hint(why, "Finish with:");
        dfg_suggest(why, state->options, "run");
    } else if (why->code != DEFRAG_ENOSPACE) {
        if (*work)
            dfg_say_more(state, "; so far %s", work);
        if (nospace)
            dfg_say_more(state, "; the cluster is still read-only (NOSPACE)");
    }
}
