/* Pieces of advice that several verdicts share. */
#ifndef DFG_REPORT_ADVICE_H
#define DFG_REPORT_ADVICE_H

#include "defrag.h"
#include "report/report.h"

/* A round quota that leaves room to spare beside a file of this size, which is also under the
 * --disalarm-threshold of it. */
int64_t dfg_roomy_quota(int64_t size, double threshold);

/* Adds to the hint how to set that quota. preset is the name of one, or NULL. */
void dfg_hint_at_setting_quota(struct defrag_error *why, const char *preset, int64_t quota);

/* Where a command's words go, and what they need to know. */
struct dfg_advice {
    struct defrag_report *report;
    struct defrag_error *why;          /* The report's result, */
    const struct dfg_cluster *cluster; /* and its cluster. */
    const struct defrag_options *options;
    const struct dfg_caller *caller;
    bool warned_of_mix, judged_pauses, told_of_failed_pass;
};

/* Starts the verdict of a command that succeeded. */
void dfg_say(struct dfg_advice *advice, const char *format, ...) DFG_PRINTF(2, 3);
/* Continues the verdict's sentence. */
void dfg_say_more(struct dfg_advice *advice, const char *format, ...) DFG_PRINTF(2, 3);

/* Suggests `run` with these flags, and those without which it would only defer. */
void dfg_suggest_run(struct dfg_advice *advice, const char *flags);
/* The same, leaving out some of the user's flags, as in " --compaction". */
void dfg_suggest_run_without(struct dfg_advice *advice, const char *omitted, const char *flags);

/* Suggests the run that discards all history and gives the space back, with more flags. */
void dfg_suggest_compaction(struct dfg_advice *advice, const char *more);
/* Suggests the run for any remedy short of live data, and says what it costs. */
void dfg_suggest_remedy(struct dfg_advice *advice, struct dfg_remedy remedy);

/* Says that no member is due, by which rule, and what that leaves undone. */
void dfg_say_nothing_is_due(struct dfg_advice *advice, const char *lead_in);

/* Continues the verdict with how near its quota a member is, if one is, and the next step. */
void dfg_advise_on_quota(struct dfg_advice *advice, struct dfg_quota_finding finding);

/* Adds to the hint what a sweep costs the clients, as the lead-in to its command. */
void dfg_hint_at_cost(struct dfg_advice *advice);

/* Continues the verdict with "history", "Events" or "live data", and whose most of it is. */
void dfg_name_filling(struct dfg_advice *advice, enum dfg_filling filling);
/* Writes the flag for DFG_EVENTS, with a space before it, and else nothing. */
void dfg_events_flag(char *out, size_t size, struct dfg_remedy remedy);

/* Adds to the hint a higher quota for a file of this size, and the run that then ends NOSPACE. */
void dfg_advise_on_raising_quota(struct dfg_advice *advice, const struct dfg_member *member,
                                 const char *lead_in);
/* Adds to the hint how to delete enough live keys, where some way works. */
void dfg_advise_on_deleting(struct dfg_advice *advice, struct dfg_remedy remedy);

/* "1 member" or "3 members". */
struct defrag_words dfg_members_words(size_t count);

#endif
