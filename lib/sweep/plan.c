/* plan: makes a dry run, and shows its order and reasons on the members as they are. */
#include "sweep/commands.h"

#include "report/verdict.h"
#include "report/warnings.h"
#include "sweep/steps.h"
#include "sweep/survey.h"

/* The report shows the members as they are, in the order and with the reasons of the dry run. */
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

void dfg_plan(struct dfg_state *state)
{
    struct dfg_dry_run dry_run;

    if (dfg_wants_contents(state->cluster, state->settings))
        dfg_survey_contents(state);
    dfg_survey_history(state);
    dfg_dry_run(&dry_run, state->cluster, state->settings);
    adopt_records(state->cluster, &dry_run.cluster);
    dfg_warn_of_sweep(&state->advice);
    dfg_warn_of_members(&state->advice, dfg_cluster_to_warn_of(state->cluster, &dry_run));
    state->report->reason = DFG_CLUSTER_NOT_HEALTHY; /* If the rights cannot be checked. */
    if (!dfg_dry_run_has_work(&dry_run) || dfg_authorise(state) == DFG_NEXT)
        dfg_conclude_plan(&state->advice, &dry_run);
}
