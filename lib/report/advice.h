/* Pieces of advice that several verdicts share. */
#ifndef DFG_ADVICE_H
#define DFG_ADVICE_H

#include "report/report.h"

/* Where a command's words go, and what they need to know. */
struct dfg_advice {
    struct defrag_report *report;
    struct defrag_error *why;          /* The report's result, */
    const struct dfg_cluster *cluster; /* and its cluster. */
    const struct defrag_options *options;
    const struct dfg_caller *caller;
    bool warned_of_mix;
};

/* Starts the verdict of a command that succeeded. */
void dfg_say(struct dfg_advice *advice, const char *format, ...) DFG_PRINTF(2, 3);
/* Continues the verdict's sentence. */
void dfg_say_more(struct dfg_advice *advice, const char *format, ...) DFG_PRINTF(2, 3);

/* Suggests `run` with these flags, and those without which it would only defer. */
void dfg_suggest_run(struct dfg_advice *advice, const char *flags);
/* The same, leaving out some of the user's flags, as in " --compaction". */
void dfg_suggest_run_without(struct dfg_advice *advice, const char *omitted, const char *flags);

/* Suggests the run that discards all history and gives the space back, and offers a snapshot. */
void dfg_suggest_compaction(struct dfg_advice *advice);

/* Says that no member is due, by which rule, and what that leaves undone. */
void dfg_say_nothing_is_due(struct dfg_advice *advice, const char *lead_in);

/* Continues the verdict with how near its quota a member is, if one is, and the next step. */
void dfg_advise_on_quota(struct dfg_advice *advice, struct dfg_quota_finding finding);

/* Adds to the hint what a sweep costs the clients, as the lead-in to its command. */
void dfg_hint_at_cost(struct dfg_advice *advice);

/* Adds to the hint how to delete keys from this cluster. */
void dfg_advise_on_deleting(struct dfg_advice *advice);

/* "1 member" or "3 members". */
struct defrag_words dfg_members_words(size_t count);

#endif
