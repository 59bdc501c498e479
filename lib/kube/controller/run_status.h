/* Keeping a run's object in step with an attempt to carry it out. */
#ifndef DFG_RUN_STATUS_H
#define DFG_RUN_STATUS_H

#include "kube/controller/worker.h"

struct dfg_ledger {
    struct dfg_task *task;
    char runner[400];   /* Who had claimed the run when we began, until we do. */
    bool rival_waits;   /* That one is alive, and keeps the run if it starts before our claim. */
    cJSON *earlier;     /* Its status then, with what could not be written. */
    int64_t started_at; /* The first attempt, from which the deadline counts. */
    bool api_full;      /* The last write failed because the API server's etcd is full. */
};

/* Starts from task->object and task->unwritten. Release *ledger afterwards. */
void dfg_ledger_init(struct dfg_ledger *ledger, struct dfg_task *task);
void dfg_ledger_release(struct dfg_ledger *ledger);

/* Whether an earlier attempt has defragmented the member. */
bool dfg_ledger_has_done(const struct dfg_ledger *ledger, const char *member);
struct dfg_condition dfg_ledger_condition(const struct dfg_ledger *ledger);

/* The status of task->report, or of no report, together with what earlier attempts did. A NULL
 * phase leaves a run Pending or Running, whichever it is. */
cJSON *dfg_ledger_status(const struct dfg_ledger *ledger, const char *phase, bool holds,
                         const char *reason, const char *message);

/* Each of these is false if the run is no longer ours to carry out, or if the API server failed,
 * which task->result then says. */
bool dfg_ledger_refresh(struct dfg_ledger *ledger);
bool dfg_ledger_claim(struct dfg_ledger *ledger, const struct dfg_target *target);
/* Takes over a merge patch for the spec. */
bool dfg_ledger_edit(struct dfg_ledger *ledger, cJSON *body);
/* Takes over the status, and sends the Events for what it changes. If it cannot be written now,
 * it is left in task->unwritten. */
bool dfg_ledger_write(struct dfg_ledger *ledger, cJSON *status);

#endif
