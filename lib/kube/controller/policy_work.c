/* Rescuing a policy's cluster while the API server is full. */
#include "kube/controller/policy_work.h"

#include "kube/controller/follow_policy.h"
#include "kube/resources/events.h"
#include "kube/resources/record.h"
#include "sweep/sweep.h"

static bool may_rescue(void *context, const struct defrag_report *report)
{
    struct dfg_worker *worker = context;

    return dfg_cluster_nospace(&report->cluster) &&
           dfg_lease_standing(&worker->shared->lease) != DFG_STANDBY;
}

static void record_rescue(struct dfg_worker *worker)
{
    cJSON *run = dfg_run_of_policy(worker->object);
    struct defrag_error err;

    dfg_put_string(run, "metadata.name", dfg_fresh_name(worker->name).text);
    if (dfg_record_write(&worker->api, run, "rescue", worker->report, worker->options.sweep.wait,
                         &err) != DEFRAG_OK)
        dfg_emit(&worker->options.caller, DEFRAG_EVENT_WARNING, NULL,
                 "the sweep was not recorded: %s", err.message);
}

void dfg_rescue_for_policy(void *context)
{
    struct dfg_worker *worker = context;
    struct dfg_sweep_hooks hooks = { .context = worker, .may_go_on = may_rescue };
    struct dfg_target target;
    struct dfg_spec spec;

    if (!dfg_worker_fetch(worker) ||
        dfg_get_integer(worker->object, "metadata.generation") != worker->generation ||
        dfg_spec_read(&spec, worker->object, true, NULL, &worker->result) != DEFRAG_OK)
        return;
    dfg_worker_apply_spec(worker, &spec);
    dfg_emit(&worker->options.caller, DEFRAG_EVENT_STEP, NULL,
             "%s is under NOSPACE and no run can be created: sweeping first",
             worker->cluster->name);
    if (dfg_worker_connect(&target, worker, DEFRAG_RUN) &&
        dfg_sweep(worker->report, &worker->options, &target.connection, &hooks) != DEFRAG_OK &&
        dfg_report_count(worker->report, DEFRAG_FAILED) == 0)
        dfg_worker_check_sockets(worker);
    dfg_target_release(&target);
    if (!worker->report ||
        ((worker->postponed || worker->report->result.code == DEFRAG_ECANCELLED) &&
         dfg_report_count(worker->report, DEFRAG_DEFRAGMENTED) == 0))
        return;
    worker->result = worker->report->result;
    dfg_emit_error(&worker->options.caller,
                   worker->result.code ? DEFRAG_EVENT_WARNING : DEFRAG_EVENT_STEP, &worker->result);
    dfg_worker_count_run(worker);
    record_rescue(worker);
}
