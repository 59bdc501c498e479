/* Which kind of worker a run or a policy gets. */
#include "core/worker_pools.h"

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
