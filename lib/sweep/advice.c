#include "sweep/advice.h"

#include "core/health.h"

struct defrag_words dfg_members_words(size_t count)
{
    struct defrag_words words;

    dfg_format(words.text, sizeof(words.text), "%zu member%s", count, count == 1 ? "" : "s");
    return words;
}

void dfg_suggest_run(struct dfg_state *state, const char *flags)
{
    const struct dfg_cluster *cluster = state->cluster;
    const struct defrag_options *options = state->options;
    size_t voters = dfg_cluster_voters(cluster);
    bool unreached = cluster->loopback_only && dfg_count_available(cluster) < voters;
    struct defrag_options repeated = *options;
    char more[128] = "";

    if (unreached && !options->local) {
        dfg_append(more, sizeof(more), " --local");
        dfg_options_forget(&repeated, "member");
    }
    if ((unreached || options->local) && dfg_cluster_full(cluster))
        dfg_append(more, sizeof(more), " --lock=false");
    if (options->min_available == DFG_UNKNOWN && voters > 0 &&
        (voters <= 2 || cluster->peers_unknown))
        dfg_append(more, sizeof(more), " --min-available=%zu", voters - 1);
    dfg_suggest(state->why, &repeated, "run%s%s", flags, more);
}

void dfg_say_nothing_is_due(struct dfg_state *state)
{
    char rule[256];

    dfg_rule_describe(rule, sizeof(rule), &state->options->rule);
    dfg_fail(state->why, DEFRAG_OK, "nothing to do: no member is due (the rule: %s)", rule);
    DFG_EACH_MEMBER (member, state->cluster) {
        if (member->record.reason == DFG_WOULD_STAY_FULL) {
            dfg_fail(state->why, DEFRAG_OK,
                     "%s is at its quota, and a defragmentation alone would not help",
                     member->name);
            dfg_hint(state->why, "The next writes will raise NOSPACE. See what fills it:");
            dfg_suggest(state->why, state->options, "status --prefixes");
        }
    }
}

static void describe_work(char *out, size_t size, const struct defrag_report *report)
{
    size_t done = dfg_report_count(report, DFG_DEFRAGMENTED);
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
            dfg_report_warn(state->report, state->options, "%s was left out, as it is %s: %s",
                            member->name, dfg_health_name(member->seen.health),
                            member->seen.problem);
}

void dfg_conclude_run(struct dfg_state *state)
{
    struct defrag_error *why = state->why;
    bool nospace = dfg_cluster_nospace(state->cluster);
    bool member_failed = dfg_report_count(state->report, DFG_FAILED) > 0;
    char work[256];

    state->report->disarmed &= !nospace;
    describe_work(work, sizeof(work), state->report);
    if (state->reason == DFG_COMPLETE && nospace) {
        dfg_explain_nospace(state, state->cluster, dfg_diagnose(state));
    } else if (state->reason == DFG_COMPLETE) {
        warn_of_leftovers(state);
        if (*work)
            dfg_fail(why, DEFRAG_OK, "%s", work);
        else
            dfg_say_nothing_is_due(state);
    } else if (state->reason == DFG_CANCELLED && !member_failed) {
        dfg_fail(why, DEFRAG_ECANCELLED, "stopped on request, with nothing in flight; %s",
                 *work ? work : "no member was touched");
        dfg_hint(why, "Finish with:");
        dfg_suggest(why, state->options, "run");
    } else if (why->code != DEFRAG_ENOSPACE) {
        if (*work)
            dfg_append(why->message, sizeof(why->message), "; so far %s", work);
        if (nospace)
            dfg_append(why->message, sizeof(why->message),
                       "; the cluster is still read-only (NOSPACE)");
    }
}
