/* The one record of a command. Tables, JSON, resources, Events and metrics all derive from it. */
#ifndef DFG_REPORT_REPORT_H
#define DFG_REPORT_REPORT_H

#include "core/cluster.h"
#include "core/findings.h"
#include "options/options.h"
#include "report/suggest.h"
#include "util/text.h"

/* The view borrows its strings from the member. */
struct defrag_member dfg_member_view(const struct dfg_member *member);

#define DFG_MAX_WARNINGS 16

struct defrag_report {
    enum defrag_command command;
    struct dfg_rule rule; /* Its expression is our own copy. */
    int64_t min_available;
    bool compaction;

    /* The message and hint are filled on success too: what was done, and what to do next. */
    struct defrag_error result;
    struct dfg_wording wording; /* Of the result and the warnings. */
    enum dfg_reason reason;
    bool attention; /* A plan has work, or status saw a member above 80% of its quota. */

    char host[DFG_NAME_SIZE];         /* Where this command runs. */
    int64_t started_at, completed_at; /* Unix seconds. completed_at is DFG_UNKNOWN meanwhile. */
    struct dfg_cluster cluster;       /* Has no members if no endpoint answered. */
    int64_t compacted_to;             /* By this run, or DFG_UNKNOWN. */
    bool disarmed;
    char snapshot[4096]; /* The file that this run saved, or empty. */

    int64_t deleted_events; /* By this run. */

    int64_t kept_revisions;         /* DFG_UNKNOWN unless looked into. */
    enum dfg_kubernetes kubernetes; /* Looked into only where advice depends on it. */
    const char *preset;             /* The same. Static text, or NULL. */

    /* The pass over the database's pages. */
    bool has_contents;
    bool lists_prefixes;
    bool pass_interrupted; /* A signal ended it, and the verdict of status stands. */
    struct defrag_error
        pass_failure;              /* Its bare cause. DEFRAG_OK if it worked, or was not tried. */
    char under[DFG_MAX_UNDER + 1]; /* What the listed prefixes start with. */
    char offline[4096];            /* The path that was read in place of a member's stream. */
    struct dfg_contents contents;
    enum dfg_filling filled_by; /* Set by status, for a full cluster. */

    size_t warning_count;
    char warnings[DFG_MAX_WARNINGS][512];

    struct defrag_member views[DFG_MAX_MEMBERS]; /* In sweep order, once the report has ended. */
    char *resource; /* JSON that lib/kube keeps for rendering, or NULL. Freed with the report. */
};

/* Returns NULL when out of memory. */
struct defrag_report *dfg_report_new(enum defrag_command command,
                                     const struct defrag_options *options, int64_t now);

/* Ends the report with err as its result, and returns err's code. */
enum defrag_code dfg_report_end(struct defrag_report *report, enum dfg_reason reason,
                                const struct defrag_error *err, int64_t now);

/* Keeps the warning and sends it to the observer, unless it was given before. */
void dfg_report_warn(struct defrag_report *report, const struct dfg_caller *caller,
                     const char *format, ...) DFG_PRINTF(3, 4);

/* Members in the order of the sweep. position is below report->cluster.count. */
const struct dfg_member *dfg_report_member(const struct defrag_report *report, size_t position);
size_t dfg_report_count(const struct defrag_report *report, enum defrag_outcome outcome);

#endif
