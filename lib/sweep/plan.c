#include "sweep/rehearsal.h"

#include <stdlib.h>

/* The report shows the members as they are, in the order and with the reasons of the rehearsal. */
static void adopt_records(struct dfg_cluster *cluster, const struct dfg_cluster *rehearsed)
{
    for (size_t i = 0; i < cluster->count; i++) {
        struct dfg_record *record = &cluster->members[i].record;

        *record = rehearsed->members[i].record;
        record->in_use_before = cluster->members[i].seen.in_use;
        record->size_after = DFG_UNKNOWN;
        if (record->outcome == DFG_DEFRAGMENTED)
            record->outcome = DFG_PENDING;
    }
}

static void describe_plan(struct dfg_state *state, const struct dfg_rehearsal *play)
{
    char *out = state->why->message;
    size_t size = sizeof(state->why->message);
    int64_t reclaimed = 0;

    dfg_fail(state->why, DEFRAG_OK, "run would");

    const char *comma = "";
    dfg_cluster_reclaimed(&reclaimed, &play->cluster);
    if (play->compact_to) {
        dfg_append(out, size, " compact to revision %lld", (long long)play->compact_to);
        comma = ",";
    }
    if (play->progress.turns > 0) {
        dfg_append(out, size, "%s defragment %s, reclaim about %s", comma,
                   dfg_members_words((size_t)play->progress.turns).text, DFG_SIZE(reclaimed));
        comma = ",";
    }
    if (play->progress.disarmed)
        dfg_append(out, size, "%s disarm NOSPACE", comma);
    if (play->compact_to)
        dfg_hint(state->why, "More may be due once the compaction has freed its pages.");
    dfg_hint(state->why, "To go ahead:");
    dfg_suggest(state->why, state->options, "run");
}

static bool has_work(const struct dfg_rehearsal *play)
{
    return play->progress.turns > 0 || play->compact_to || play->progress.disarmed;
}

static void conclude(struct dfg_state *state, const struct dfg_rehearsal *play)
{
    state->reason = DFG_PLANNED;
    state->report->attention = has_work(play);
    if (play->last.kind != DFG_STEP_DONE) {
        *state->why = play->why;
        state->reason = play->last.reason;
    } else if (dfg_cluster_nospace(&play->cluster)) {
        dfg_explain_nospace(state, &play->cluster, play->filling);
    } else if (has_work(play)) {
        describe_plan(state, play);
    } else {
        dfg_say_nothing_is_due(state);
        if (play->doubts_sizes && !state->why->hint[0])
            dfg_hint(
                state->why,
                "On an idle cluster the in-use sizes can be stale. `run` refreshes them first.");
    }
}

void dfg_plan(struct dfg_state *state)
{
    struct dfg_rehearsal *play = dfg_rehearse(state, state->options);

    state->reason = DFG_CLUSTER_NOT_HEALTHY;
    if (!play) {
        dfg_fail_memory(state->why);
        return;
    }
    adopt_records(state->cluster, &play->cluster);
    dfg_warn_of_sweep(state);
    if (!has_work(play) || dfg_authorise(state) == DFG_NEXT)
        conclude(state, play);
    free(play);
}
