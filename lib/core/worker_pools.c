/* Which kind of worker a run or a policy gets. */
#include "core/worker_pools.h"

/* Enough for five members, their metrics, the API server and libcurl's own descriptors. */
#define FILES_PER_PROBE 16
#define FILES_PER_JOB 32
/* For the watches, the Lease, the metrics server and the program around the library. */
#define RESERVED_FILES 64

size_t dfg_probe_worker_count(uint64_t open_files, size_t jobs)
{
    uint64_t taken = RESERVED_FILES + (uint64_t)jobs * FILES_PER_JOB;
    uint64_t count = open_files > taken ? (open_files - taken) / FILES_PER_PROBE : 0;

    if (count < DFG_MIN_PROBE_WORKERS)
        return DFG_MIN_PROBE_WORKERS;
    return count < DFG_MAX_PROBE_WORKERS ? (size_t)count : DFG_MAX_PROBE_WORKERS;
}

/* Silent clusters get a third for their runs and a third for their policies. */
static enum dfg_worker_pool probe_worker(const struct dfg_workload *load, enum dfg_contact contact,
                                         size_t silent)
{
    if (load->busy_probes >= load->probes ||
        (contact == DFG_CONTACT_SILENT && silent >= load->probes / 3))
        return DFG_NO_WORKER;
    return DFG_PROBE_WORKER;
}

/* However many runs keep being deferred, their retries leave one job for a new run. */
static bool has_job(const struct dfg_workload *load, bool is_retry)
{
    return load->busy_jobs < load->jobs &&
           (!is_retry || load->retrying_jobs == 0 || load->retrying_jobs + 1 < load->jobs);
}

enum dfg_worker_pool dfg_worker_for_run(const struct dfg_workload *load, enum dfg_contact contact,
                                        bool is_retry)
{
    if (contact != DFG_CONTACT_SILENT && has_job(load, is_retry))
        return DFG_JOB_WORKER;
    if (contact == DFG_CONTACT_ANSWERED)
        return DFG_NO_WORKER;
    return probe_worker(load, contact, load->silent_runs);
}

enum dfg_worker_pool dfg_worker_for_policy(const struct dfg_workload *load,
                                           enum dfg_contact contact)
{
    return probe_worker(load, contact, load->silent_policies);
}
