/* How workers are shared among clusters, so that silent ones cannot hold up the others.
 *
 * A job may sweep a cluster. A probe worker only pings it or reads its sizes. A cluster gets a
 * second to answer its ping. One that stays silent is pinged again with the full timeout, but only
 * by a share of the probe workers, and gets no job until it has answered. */
#ifndef DFG_WORKER_POOLS_H
#define DFG_WORKER_POOLS_H

#include <stdbool.h>
#include <stddef.h>

#define DFG_MIN_PROBE_WORKERS 3
#define DFG_MAX_PROBE_WORKERS 48

/* What the last ping of a cluster showed. */
enum dfg_contact {
    DFG_CONTACT_UNKNOWN,
    DFG_CONTACT_SILENT,
    DFG_CONTACT_ANSWERED, /* And its run is waiting for a job. */
};

enum dfg_worker_pool { DFG_NO_WORKER, DFG_JOB_WORKER, DFG_PROBE_WORKER };

struct dfg_workload {
    size_t jobs, busy_jobs, retrying_jobs;
    size_t probes, busy_probes;
    size_t silent_runs, silent_policies; /* Probe workers that wait on a silent cluster. */
};

enum dfg_worker_pool dfg_worker_for_run(const struct dfg_workload *load, enum dfg_contact contact,
                                        bool is_retry);
enum dfg_worker_pool dfg_worker_for_policy(const struct dfg_workload *load,
                                           enum dfg_contact contact);

#endif
