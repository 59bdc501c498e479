/* The state of reconcile's main thread, which never connects to etcd itself. */
#ifndef DFG_RECONCILE_CONTROLLER_H
#define DFG_RECONCILE_CONTROLLER_H

#include "http/metrics_server.h"
#include "reconcile/watch.h"
#include "reconcile/workers.h"

struct dfg_controller {
    struct dfg_shared shared;
    struct dfg_watch runs, policies, clusters;
    struct dfg_controller_settings settings;
    struct dfg_caller caller; /* Its events name the object in label. */
    char label[320];
    struct dfg_api api;

    struct dfg_workers workers;
    struct dfg_metrics_server *metrics; /* May be NULL. */

    int64_t now;       /* Unix seconds. It stands still without --watch, so that a pass ends. */
    uint64_t pass;     /* Counts from 1. */
    int64_t pass_ends; /* On dfg_clock_ms(). Writes that are left then wait for the next pass. */
    bool work_left;    /* Another pass is needed. */
    uint64_t crowded_until;      /* The last pass that is kept for objects whose writes succeed. */
    struct defrag_error outcome; /* The worst so far, which ends a single pass. */

    /* For each enum dfg_probe_need, where the next pass starts, so that none is always last. */
    size_t next_to_probe[DFG_PROBE_FOR_POLICY + 1];
    struct {
        int64_t second, count;
    } recent_probes;             /* Those that were started only to monitor, in that second. */
    uint64_t published_policies; /* A hash of the policies that the metrics describe, or 0. */
};

/* Makes controller->caller name this object in its events, and returns it. */
const struct dfg_caller *dfg_caller_for(struct dfg_controller *controller,
                                        const struct dfg_object *object);
/* Returns whether the object is ours to act on. If it is not, says why, once. */
bool dfg_check_served(struct dfg_controller *controller, struct dfg_object *object);
/* Without --watch, the first call stands for election, so that an idle pass needs no Lease. */
enum dfg_standing dfg_await_election(struct dfg_controller *controller);
void dfg_note_outcome(struct dfg_controller *controller, const char *label,
                      const struct defrag_error *result);
/* The time on dfg_clock_ms() after a pause, or never for a single pass. */
int64_t dfg_later(const struct dfg_controller *controller, int64_t ms);

/* Returns NULL unless the run has an owner among the policies. */
struct dfg_object *dfg_policy_of(const struct dfg_controller *controller,
                                 const struct dfg_object *run);

/* Grants a write if we are elected, the object is not backing off, and this pass has time left.
 * It may wait for the election, and asks for another pass if only time is lacking. */
bool dfg_request_write(struct dfg_controller *controller, const struct dfg_object *object);
/* Takes the answer to a write, and backs off from the object if that failed. */
bool dfg_note_write(struct dfg_controller *controller, struct dfg_object *object,
                    enum dfg_answer answer, const struct defrag_error *err);
/* Takes over status. If it is written, the cache is updated, and *stored unless that is NULL. */
enum dfg_answer dfg_write_status(cJSON **stored, struct dfg_controller *controller,
                                 struct dfg_object *object, cJSON *status);

#endif
