/* The main thread of reconcile. It decides from the tables alone, and dials no etcd. */
#ifndef DFG_CONTROLLER_H
#define DFG_CONTROLLER_H

#include "kube/controller/watch.h"
#include "kube/controller/worker.h"

struct dfg_controller {
    struct dfg_shared shared;
    struct dfg_watch runs, policies, clusters;
    struct defrag_options options; /* Those of shared, naming the object at hand. */
    char label[320];
    struct dfg_api api;

    /* The first --jobs are the jobs of core/workers.h, and the rest its probe workers. */
    struct dfg_worker *workers;
    size_t worker_count;

    int64_t now;       /* Unix seconds. It stands still without --watch, so that a pass ends. */
    uint64_t pass;     /* Counts from 1. */
    int64_t pass_ends; /* On dfg_clock_ms(). Writes that are left then wait for the next turn. */
    bool work_left;    /* Another turn is needed. */
    uint64_t crowded_until;      /* The last turn that is kept for objects whose writes succeed. */
    size_t next_policy;          /* Where that starts, so that no policy is always last. */
    struct defrag_error outcome; /* The worst so far, which ends a single pass. */
};

/* turn.c */

/* Takes in what the feeds and tasks have to say, and acts on every object that needs it. */
void dfg_controller_pass(struct dfg_controller *controller);

/* reconciler.c */

/* Returns the options, for events that name this object. */
const struct defrag_options *dfg_about(struct dfg_controller *controller,
                                       const struct dfg_object *object);
/* Says once why not. */
bool dfg_serves(struct dfg_controller *controller, struct dfg_object *object);
/* Without --watch, the first call stands for election, so that an idle pass needs no Lease. */
enum dfg_standing dfg_await_election(struct dfg_controller *controller);
/* Whether we are elected, the object is not being spared after a failure, and there is time. */
bool dfg_may_write(struct dfg_controller *controller, const struct dfg_object *object);
/* Takes the answer to a write, and spares the object for a while if that failed. */
bool dfg_wrote(struct dfg_controller *controller, struct dfg_object *object, enum dfg_answer answer,
               const struct defrag_error *err);
/* Takes over status. If it is written, the table is updated, and *stored unless that is NULL. */
enum dfg_answer dfg_write_status(cJSON **stored, struct dfg_controller *controller,
                                 struct dfg_object *object, cJSON *status);
void dfg_note_outcome(struct dfg_controller *controller, const char *label,
                      const struct defrag_error *result);
/* The time on dfg_clock_ms() after a pause, or never for a single pass. */
int64_t dfg_later(const struct dfg_controller *controller, int64_t ms);

/* Returns an idle task that may do this work for the object now, or NULL. */
struct dfg_worker *dfg_task_for(const struct dfg_controller *controller, enum dfg_work kind,
                                const struct dfg_object *object);
/* Whether a task is sweeping the object's cluster. */
bool dfg_cluster_is_busy(const struct dfg_controller *controller, const struct dfg_object *object);

/* queue.c */

void dfg_start_runs(struct dfg_controller *controller);
void dfg_run_work_ended(struct dfg_controller *controller, struct dfg_object *run,
                        struct dfg_worker *worker);

/* history.c */

/* Returns NULL unless the run has an owner among the policies. */
struct dfg_object *dfg_policy_of(const struct dfg_controller *controller,
                                 const struct dfg_object *run);
/* Applies the runs' TTLs and the policies' history limits. */
void dfg_prune_runs(struct dfg_controller *controller);

/* policy.c */

/* seen is a fresh look at its cluster, or NULL. */
void dfg_reconcile_policy(struct dfg_controller *controller, struct dfg_object *policy,
                          const struct dfg_cluster *seen);
void dfg_probe_ended(struct dfg_controller *controller, struct dfg_object *policy,
                     const struct defrag_report *report);

#endif
