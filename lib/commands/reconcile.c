/* defrag_reconcile(): starts the controller, repeats its pass, and stops it. */
#include "core/cluster.h"
#include "etcd/download.h"
#include "http/http.h"
#include "reconcile/pass.h"
#include "sweep/hooks.h"

#include <stdlib.h>

/* A write that hangs, behind a slow webhook perhaps, keeps the main thread from all else. */
#define WRITE_TIMEOUT_MS (4 * DFG_SECOND)
/* For the main thread, three watches and the Lease, a credential plugin, a hook and a snapshot. */
#define RESERVED_FILES 32

struct relay {
    const struct dfg_caller *caller;
    pthread_mutex_t mutex;
};

static void relay_event(void *context, const struct defrag_event *event)
{
    struct relay *relay = context;

    pthread_mutex_lock(&relay->mutex);
    relay->caller->observer(relay->caller->observer_context, event);
    pthread_mutex_unlock(&relay->mutex);
}

static enum defrag_code check_flags(const struct defrag_options *options, struct defrag_error *err)
{
    const struct dfg_hook_settings *hooks = &options->sweep.hooks;

    if (dfg_options_check(options, DEFRAG_RECONCILE, err) != DEFRAG_OK)
        return err->code;
    if (!options->kube.cluster_name && dfg_options_name_a_cluster(options))
        dfg_emit(
            &options->caller, DEFRAG_EVENT_WARNING, NULL,
            "the connection options are not used, because no --cluster-name says whose they are");
    if (!options->kube.cluster_name && (dfg_has_before_hook(hooks) || dfg_has_after_hook(hooks)))
        dfg_emit(
            &options->caller, DEFRAG_EVENT_WARNING, NULL,
            "the hooks are not run, because no --cluster-name says which cluster they are for");
    if (!options->kube.cluster_name && (options->sweep.snapshot || options->sweep.data_dir))
        return dfg_fail(
            err, DEFRAG_EINVAL,
            "with reconcile, --snapshot and --data-dir need the --cluster-name that they are for");
    if (options->sweep.snapshot && dfg_snapshot_check_folder(options->sweep.snapshot, err))
        return err->code;
    if (!options->kube.cluster_name)
        return DEFRAG_OK;
    if (dfg_hook_commands_check(hooks, err) != DEFRAG_OK)
        return err->code;
    if (!dfg_options_name_a_cluster(options)) {
        dfg_fail(err, DEFRAG_EINVAL,
                 "with reconcile, --cluster-name names the cluster of --endpoints or --preset");
        return dfg_hint(err, "To serve only some objects, use -n or -l.");
    }

    struct dfg_connection connection;
    enum defrag_code rc = dfg_connection_from_options(&connection, options, err);
    dfg_connection_release(&connection);
    return rc;
}

static enum defrag_code make_workers(struct dfg_controller *controller, struct defrag_error *err)
{
    size_t jobs = (size_t)controller->settings.jobs;
    size_t reserved =
        RESERVED_FILES + (controller->settings.metrics_listen ? DFG_METRICS_SERVER_FILES : 0);
    struct dfg_pool_size size = dfg_pool_size_for(
        dfg_spare_files(reserved), jobs + DFG_MIN_PROBE_WORKERS, jobs + DFG_MAX_PROBE_WORKERS);

    if (dfg_pool_new(&controller->shared.pool, size.sockets, err) != DEFRAG_OK)
        return err->code;

    struct dfg_worker *each = calloc(size.threads, sizeof(*each));
    if (!each)
        return dfg_fail_memory(err);
    controller->workers =
        (struct dfg_workers){ &controller->shared, each, size.threads, jobs, false };
    return DEFRAG_OK;
}

static enum defrag_code set_up(struct dfg_controller *controller, struct defrag_error *err)
{
    struct dfg_shared *shared = &controller->shared;
    struct defrag_options *options = &shared->options;

    if (check_flags(options, err) || dfg_libcurl_start(err) ||
        dfg_login_new(&shared->login, &options->kube, err))
        return err->code;
    options->kube.namespace_name = shared->login->config.namespace_name;
    controller->settings = options->controller;
    controller->caller = options->caller;
    controller->caller.object = controller->label;
    dfg_api_init(&controller->api, shared->login, &controller->caller,
                 options->connection.dial_timeout);
    controller->api.timeout_ms = WRITE_TIMEOUT_MS;
    if (make_workers(controller, err))
        return err->code;

    struct dfg_scope scope = {
        .login = shared->login,
        .kube = &options->kube,
        .caller = &options->caller,
        .dial_timeout = options->connection.dial_timeout,
        .watch = options->controller.watch,
        .pool = shared->pool,
    };
    dfg_lease_init(&shared->lease, &scope);
    if (options->controller.metrics_listen &&
        dfg_metrics_server_start(&controller->metrics, options->controller.metrics_listen,
                                 dfg_served_metrics_page, &shared->served, err))
        return err->code;
    /* Runs after policies, or a policy could list as active a run that we have not heard of. */
    if (dfg_watch_open(&controller->policies, &dfg_policies, &scope, err) ||
        dfg_watch_open(&controller->runs, &dfg_runs, &scope, err))
        return err->code;
    if (controller->policies.lacked_crd)
        dfg_emit(&options->caller, DEFRAG_EVENT_STEP, NULL,
                 "serving only runs: the CRD %s.%s is not installed", dfg_policies.plural,
                 dfg_policies.group);
    if (options->controller.cozystack)
        return DEFRAG_OK;
    return dfg_watch_open(&controller->clusters, &dfg_clusters, &scope, err);
}

/* No worker is busy. */
static void tear_down(struct dfg_controller *controller)
{
    for (size_t i = 0; i < controller->workers.count; i++)
        dfg_api_release(&controller->workers.each[i].api);
    free(controller->workers.each);
    dfg_lease_release(&controller->shared.lease);
    dfg_watch_close(&controller->runs);
    dfg_watch_close(&controller->policies);
    dfg_watch_close(&controller->clusters);
    dfg_api_release(&controller->api);
    dfg_metrics_server_stop(controller->metrics);
    dfg_served_release(&controller->shared.served);
    dfg_login_free(controller->shared.login);
    dfg_pool_free(controller->shared.pool);
}

static bool is_over(struct dfg_controller *controller, struct defrag_error *err)
{
    struct dfg_workload load = dfg_workload_of(&controller->workers);

    if (load.busy_jobs + load.busy_probes > 0)
        return false;
    /* With no worker busy, the sockets are held by lookups of names, which end by themselves. */
    return (!controller->settings.watch && !controller->workers.lack_sockets) ||
           dfg_cancel_level_of(controller->caller.cancel) ||
           dfg_lease_failure(&controller->shared.lease, err);
}

/* Until a thread wakes us, a new second begins, or we are asked to stop. */
static void wait_for_change(const struct dfg_controller *controller, int64_t second)
{
    enum dfg_cancel_level level = dfg_cancel_level_of(controller->caller.cancel);

    while (!dfg_pool_wait(controller->shared.pool) && dfg_now() == second &&
           dfg_cancel_level_of(controller->caller.cancel) == level)
        continue;
}

static enum defrag_code conclude(struct dfg_controller *controller, struct defrag_error *err)
{
    struct dfg_lease *lease = &controller->shared.lease;

    if (dfg_cancel_level_of(controller->caller.cancel) != DFG_NOT_CANCELLED) {
        /* With --watch, that is the normal way to end. */
        *err = (struct defrag_error){
            .code = controller->settings.watch ? DEFRAG_OK : DEFRAG_ECANCELLED,
            .message = "stopped; the next reconciler resumes what is left",
        };
        return err->code;
    }
    if (dfg_lease_failure(lease, err))
        return err->code;
    if (lease->standing_for_election && dfg_lease_standing(lease) == DFG_STANDBY)
        return dfg_fail(err, DEFRAG_EDEFERRED, "another reconciler holds the Lease %s/%s",
                        controller->shared.options.kube.namespace_name, lease->name);
    if (lease->standing_for_election && dfg_lease_standing(lease) != DFG_ELECTED)
        return dfg_fail(err, DEFRAG_EFAILED, "the Lease %s/%s could not be renewed",
                        controller->shared.options.kube.namespace_name, lease->name);
    *err = controller->outcome;
    return err->code;
}

static enum defrag_code serve(struct dfg_controller *controller, struct defrag_error *err)
{
    const struct defrag_options *options = &controller->shared.options;

    if (options->controller.watch)
        dfg_lease_stand(&controller->shared.lease);
    for (controller->now = dfg_now();;) {
        int64_t second = dfg_now();

        if (options->controller.watch)
            controller->now = second;
        dfg_metrics_server_heartbeat(controller->metrics);
        dfg_controller_pass(controller);
        if (controller->work_left)
            continue;
        if (is_over(controller, err))
            return conclude(controller, err);
        wait_for_change(controller, second);
    }
}

enum defrag_code defrag_reconcile(const struct defrag_options *options, struct defrag_error *err)
{
    struct relay relay = { &options->caller, PTHREAD_MUTEX_INITIALIZER };
    struct dfg_controller *controller = calloc(1, sizeof(*controller));

    if (!controller)
        return dfg_fail_memory(err);
    controller->shared.served.mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    controller->shared.options = *options;
    if (options->caller.observer)
        defrag_options_observe(&controller->shared.options, relay_event, &relay);

    enum defrag_code rc = set_up(controller, err);
    if (rc == DEFRAG_OK)
        rc = serve(controller, err);
    tear_down(controller);
    free(controller);
    return rc;
}
