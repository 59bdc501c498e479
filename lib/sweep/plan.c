/* `plan`: what a run would do now. */
#include "core/dry_run.h"
#include "sweep/survey.h"

#include <stdlib.h>

/* The report shows the members as they are, in the order and with the reasons of the rehearsal. */
static void adopt_records(struct dfg_cluster *cluster, const struct dfg_cluster *planned)
{
    for (size_t i = 0; i < cluster->count; i++) {
        struct dfg_record *record = &cluster->members[i].record;

        *record = planned->members[i].record;
        record->in_use_before = cluster->members[i].seen.in_use;
        record->size_after = DFG_UNKNOWN;
        if (record->outcome == DEFRAG_DEFRAGMENTED)
            record->outcome = DEFRAG_PENDING;
    }
}

static void name_hooks(struct defrag_error *why, const struct dfg_hook_settings *hooks)
{
    if (hooks->before_command)
        dfg_hint(why, "Before each member it would run: %.400s", hooks->before_command);
    if (hooks->after_command)
        dfg_hint(why, "After each member it would run: %.400s", hooks->after_command);
}

static void describe_plan(struct dfg_state *state, const struct dfg_dry_run *dry_run)
{
    int64_t reclaimed = 0;

    dfg_say(state, "run would");

    const char *comma = "";
    dfg_cluster_reclaimed(&reclaimed, &dry_run->cluster);
    if (dry_run->compact_to) {
        dfg_say_more(state, " compact to revision %lld", (long long)dry_run->compact_to);
        comma = ",";
    }
    if (dry_run->progress.touched > 0) {
        dfg_say_more(state, "%s defragment %s, reclaim about %s", comma,
                     dfg_members_words((size_t)dry_run->progress.touched).text,
                     DFG_SIZE(reclaimed));
        comma = ",";
    }
    if (dry_run->progress.disarmed)
        dfg_say_more(state, "%s disarm NOSPACE", comma);
    if (dfg_room_is_uncertain(dry_run, state->options))
        dfg_hint(state->why,
                 "That assumes that there is room afterwards, which we could not tell.");
    else if (dry_run->assumed_sizes && !dry_run->compact_to)
        dfg_hint(state->why,
                 "More is reclaimable than etcd reports, as its sizes in use are stale.");
    else if (dry_run->compact_to)
        dfg_hint(state->why, "More may be due once the compaction has freed its pages.");
    if (dry_run->progress.touched > 0)
        name_hooks(state->why, &state->options->sweep.hooks);
    dfg_hint(state->why, "To go ahead:");
    dfg_suggest(state->why, state->options, "run");
}

static bool has_work(const struct dfg_dry_run *dry_run)
{
    return dry_run->progress.touched > 0 || dry_run->compact_to || dry_run->progress.disarmed;
}

static void conclude(struct dfg_state *state, const struct dfg_dry_run *dry_run)
{
    state->reason = DFG_PLANNED;
    state->report->attention = has_work(dry_run);
    if (dry_run->last.kind != DFG_STEP_DONE) {
        *state->why = dry_run->why;
        state->reason = dry_run->last.reason;
    } else if (dfg_cluster_nospace(&dry_run->cluster)) {
        dfg_explain_nospace(state, &dry_run->cluster, dry_run->filling);
        if (dry_run->compact_to)
            dfg_say_more(state, "; run would still compact to revision %lld",
                         (long long)dry_run->compact_to);
    } else if (has_work(dry_run)) {
        describe_plan(state, dry_run);
    } else {
        dfg_say_nothing_is_due(state, "");
        if (dry_run->doubts_sizes && !state->why->hint[0])
            dfg_hint(
                state->why,
                "On an idle cluster the in-use sizes can be stale. `run` refreshes them first.");
    }
}

void dfg_plan(struct dfg_state *state)
{
    dfg_survey_history(state);

    struct dfg_dry_run *dry_run =
        dfg_dry_run(state, state->options, dfg_survey_filling(state, NULL));

    state->reason = DFG_CLUSTER_NOT_HEALTHY;
    if (!dry_run) {
        dfg_fail_memory(state->why);
        return;
    }
    adopt_records(state->cluster, &dry_run->cluster);
    dfg_warn_of_sweep(state);
    dfg_warn_of_members(state, dfg_cluster_to_warn_of(state, dry_run));
    if (!has_work(dry_run) || dfg_authorise(state) == DFG_NEXT)
        conclude(state, dry_run);
    free(dry_run);
}
