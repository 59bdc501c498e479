/* Keeping a run's object in step with an attempt to carry it out. */
#ifndef DFG_RECONCILE_RUN_STATUS_H
#define DFG_RECONCILE_RUN_STATUS_H

#include "core/assess.h"
#include "reconcile/workers.h"

struct dfg_run_status {
    struct dfg_worker *worker;
    char runner[400];   /* Who had claimed the run when we began, until we do. */
    bool rival_waits;   /* That one is alive, and keeps the run if it starts before our claim. */
    cJSON *earlier;     /* Its status then, with what could not be written. */
    int64_t started_at; /* The first attempt, from which the deadline counts. */
    int64_t compaction_limit; /* Set by this attempt, or 0. */
    bool api_full;            /* The last write failed because the API server's etcd is full. */
};

/* Starts from worker->object and worker->unwritten. Release *run_status afterwards. */
void dfg_run_status_init(struct dfg_run_status *run_status, struct dfg_worker *worker);
void dfg_run_status_release(struct dfg_run_status *run_status);

/* Whether an earlier attempt has defragmented the member. */
bool dfg_run_status_has_done(const struct dfg_run_status *run_status, const char *member);
/* Tells the sweep, its report and its options of an earlier attempt's snapshot and compaction. */
void dfg_run_status_resume(struct dfg_run_status *run_status, struct dfg_progress *progress);
/* Keeps later attempts from compacting past this revision, once the status is next written. */
void dfg_run_status_limit_compaction(struct dfg_run_status *run_status, int64_t revision);
struct dfg_condition dfg_run_status_condition(const struct dfg_run_status *run_status);

/* The status of worker->report, or of no report, together with what earlier attempts did. A NULL
 * phase leaves a run Pending or Running, whichever it is. */
cJSON *dfg_run_status_tree(const struct dfg_run_status *run_status, const char *phase, bool holds,
                           const char *reason, const char *message);

/* Each of these is false if the run is no longer ours to carry out, or if the API server failed,
 * which worker->result then says. */
bool dfg_run_status_refresh(struct dfg_run_status *run_status);
bool dfg_run_status_claim(struct dfg_run_status *run_status, const struct dfg_target *target);
/* Takes over a merge patch for the spec. */
bool dfg_run_status_edit(struct dfg_run_status *run_status, cJSON *body);
/* Takes over the status, and sends the Events for what it changes. If it cannot be written now,
 * it is left in worker->unwritten. */
bool dfg_run_status_write(struct dfg_run_status *run_status, cJSON *status);

#endif
