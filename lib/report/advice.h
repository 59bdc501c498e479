/* The last lines of a report: what was found or done, and what to do next. */
#ifndef DFG_ADVICE_H
#define DFG_ADVICE_H

#include "core/diagnosis.h"
#include "sweep/state.h"

/* Starts the verdict of a command that succeeded. */
void dfg_say(struct dfg_state *state, const char *format, ...) DFG_PRINTF(2, 3);
/* Continues the verdict's sentence. */
void dfg_say_more(struct dfg_state *state, const char *format, ...) DFG_PRINTF(2, 3);

/* Says why the cluster, as it is or as a plan would leave it, stays under NOSPACE. */
void dfg_explain_nospace(struct dfg_state *state, const struct dfg_cluster *cluster,
                         enum dfg_filling filling);

/* Suggests `run` with these flags, and those without which it would only defer. */
void dfg_suggest_run(struct dfg_state *state, const char *flags);
/* The same, repeating these options instead of the user's. */
void dfg_suggest_run_with(struct dfg_state *state, const struct defrag_options *options,
                          const char *flags);

/* The flags with which `run` discards all history and gives the space back. */
const char *dfg_compaction_flags(const struct dfg_state *state);

/* Puts the end of dfg_run() into words. */
void dfg_conclude_run(struct dfg_state *state);

/* Says that no member is due, by which rule, and what that leaves undone. */
void dfg_say_nothing_is_due(struct dfg_state *state, const char *lead_in);

/* Continues the verdict with how near its quota a member is, if one is, and the next step. */
void dfg_advise_on_quota(struct dfg_state *state, struct dfg_quota_finding finding);

/* Adds to the hint what a sweep costs the clients, as the lead-in to its command. */
void dfg_state_the_cost(struct dfg_state *state);

/* Adds to the hint how to delete keys from this cluster. */
void dfg_advise_on_deleting(struct dfg_state *state);

/* warnings.c. The cluster is as it is, or as a plan would leave it. */
void dfg_warn_of_members(struct dfg_state *state, const struct dfg_cluster *cluster);
void dfg_warn_of_history(struct dfg_state *state, enum dfg_history_finding finding,
                         const struct dfg_history *history);

/* "1 member" or "3 members". */
struct defrag_words dfg_members_words(size_t count);

#endif
