/* The last lines of a report: what was found or done, and what to do next. */
#ifndef DFG_ADVICE_H
#define DFG_ADVICE_H

#include "sweep/state.h"

/* What fills a member whose in-use size is above its limit. Sizes alone cannot tell. */
enum dfg_filling {
    DFG_FREE_PAGES, /* Nothing does: a defragmentation is enough. */
    DFG_STALE_SIZES,
    DFG_PERHAPS_STALE,
    DFG_HISTORY,
    DFG_PERHAPS_HISTORY,
    DFG_LIVE_DATA,
};

/* Reads keys for a few seconds at most, and only where a defragmentation is not enough. */
enum dfg_filling dfg_diagnose(struct dfg_state *state);

/* Says why the cluster, as it is or as a plan would leave it, stays under NOSPACE. */
void dfg_explain_nospace(struct dfg_state *state, const struct dfg_cluster *cluster,
                         enum dfg_filling filling);

/* Suggests `run` with these flags, and those without which it would only defer. */
void dfg_suggest_run(struct dfg_state *state, const char *flags);

/* Puts the end of dfg_run() into words. */
void dfg_conclude_run(struct dfg_state *state);

/* Says that no member is due, and by which rule. */
void dfg_say_nothing_is_due(struct dfg_state *state);

/* "1 member" or "3 members". */
struct defrag_words dfg_members_words(size_t count);

#endif
