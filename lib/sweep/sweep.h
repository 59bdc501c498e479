/* status, plan and run against one cluster, on the caller's thread. */
#ifndef DFG_SWEEP_SWEEP_H
#define DFG_SWEEP_SWEEP_H

#include "core/assess.h"
#include "etcd/connection.h"
#include "report/report.h"

/* For a caller that keeps a run's progress elsewhere. Every field may be zero. */
struct dfg_sweep_hooks {
    void *context;
    /* Whether an earlier attempt defragmented this member. It is then skipped as AlreadyDone. */
    bool (*already_done)(void *context, const char *member_name);
    /* Called before a compaction and before each member; the gate is passed again afterwards.
     * False cancels the run. The lock is not renewed meanwhile, so return within 20 seconds. */
    bool (*may_go_on)(void *context, const struct defrag_report *report);
    /* Called once a member has been defragmented and measured. The same limit holds. */
    void (*member_done)(void *context, const struct defrag_report *report);
    /* Once the sweep has touched a member, it waits at least this long, whatever --wait says. */
    int64_t wait_once_begun;
    /* Called before may_go_on, and quick. True makes the sweep wait as for an unhealthy cluster,
     * with *why as its words, and ask again. */
    bool (*must_wait)(void *context, const struct defrag_report *report, struct defrag_error *why);
    /* Called before the first step, to fill in an earlier attempt's snapshot and compaction. */
    void (*resume)(void *context, struct dfg_progress *progress);
    /* Called after the snapshot, once the revision to compact to is chosen, and after compacting.
     * compacting_to is 0 until it is chosen. Otherwise it is like may_go_on. */
    bool (*keep_progress)(void *context, const struct dfg_progress *progress,
                          int64_t compacting_to);
};

/* Carries out report->command, ends the report and returns the code of its result.
 * The options have passed dfg_options_check(). hooks may be NULL. */
enum defrag_code dfg_sweep(struct defrag_report *report, const struct defrag_options *options,
                           const struct dfg_connection *connection,
                           const struct dfg_sweep_hooks *hooks);

/* Only reads the cluster's state, in two round trips: no history and no keys. The report, which is
 * one of DEFRAG_STATUS, gets the verdict of status as far as that allows. */
enum defrag_code dfg_read_state(struct defrag_report *report, const struct defrag_options *options,
                                const struct dfg_connection *connection);

struct dfg_world;

/* dfg_sweep() in a simulated world. */
enum defrag_code dfg_sweep_in(struct dfg_world *world, struct defrag_report *report,
                              const struct defrag_options *options,
                              const struct dfg_connection *connection,
                              const struct dfg_sweep_hooks *hooks);

/* Reads the path of --offline, and ends the report. */
void dfg_status_offline(struct defrag_report *report, const struct defrag_options *options);

/* For the ended report of a status. If nothing answered at a preset's own addresses, and the member
 * of this machine is stopped, it is ended anew with what that member's folder tells. */
void dfg_status_if_stopped(struct defrag_report *report, const struct defrag_options *options,
                           const struct dfg_connection *connection);

#endif
