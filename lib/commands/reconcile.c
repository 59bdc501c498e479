/* defrag_reconcile(): starts the controller, repeats its pass, and stops it. */
#include "core/drain.h"
#include "etcd/snapshot_file.h"
#include "http/libcurl.h"
#include "kube/controller/dispatch.h"
#include "kube/controller/pass.h"
#include "sweep/hook_command.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

/* A write that hangs, behind a slow webhook perhaps, keeps the main thread from all else. */
#define WRITE_TIMEOUT_MS (4 * DFG_SECOND)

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
    struct rlimit open_files = { 0 };

    getrlimit(RLIMIT_NOFILE, &open_files);

    size_t count = jobs + dfg_probe_worker_count(open_files.rlim_cur, jobs);
    if (!(controller->workers = calloc(count, sizeof(*controller->workers))))
        return dfg_fail_memory(err);
    controller->worker_count = count;
    for (size_t i = 0; i < count; i++)
        controller->workers[i].pool = i < jobs ? DFG_JOB_WORKER : DFG_PROBE_WORKER;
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
    if ((shared->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return dfg_fail(err, DEFRAG_EFAILED, "cannot make an eventfd: %s", strerror(errno));

    struct dfg_scope scope = {
        .login = shared->login,
        .kube = &options->kube,
        .caller = &options->caller,
        .dial_timeout = options->connection.dial_timeout,
        .watch = options->controller.watch,
        .wake_fd = shared->wake_fd,
    };
    dfg_lease_init(&shared->lease, &scope);
    if (make_workers(controller, err))
        return err->code;
    if (options->controller.metrics_listen && !(shared->metrics = dfg_metrics_new()))
        return dfg_fail_memory(err);
    if (shared->metrics &&
        dfg_metrics_listen(shared->metrics, options->controller.metrics_listen, err))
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

static void tear_down(struct dfg_controller *controller)
{
    for (size_t i = 0; i < controller->worker_count; i++) {
        dfg_worker_clear(&controller->workers[i]);
        dfg_api_release(&controller->workers[i].api);
    }
    free(controller->workers);
    dfg_lease_release(&controller->shared.lease);
    dfg_watch_close(&controller->runs);
    dfg_watch_close(&controller->policies);
    dfg_watch_close(&controller->clusters);
    dfg_cache_release(&controller->monitored);
    dfg_api_release(&controller->api);
    if (controller->shared.metrics)
        dfg_metrics_free(controller->shared.metrics);
    dfg_login_free(controller->shared.login);
    if (controller->shared.wake_fd >= 0)
        close(controller->shared.wake_fd);
}

static bool has_busy_workers(const struct dfg_controller *controller)
{
    for (size_t i = 0; i < controller->worker_count; i++)
        if (controller->workers[i].kind != DFG_WORK_NONE)
            return true;
    return false;
}

/* Until a thread wakes us, a new second begins, or we are asked to stop. */
static void wait_for_change(const struct dfg_controller *controller, int64_t second)
{
    struct pollfd wake_fd = { controller->shared.wake_fd, POLLIN, 0 };
    enum dfg_cancel_level level = dfg_cancel_level_of(controller->caller.cancel);
    eventfd_t count = 0;

    while (poll(&wake_fd, 1, DFG_TICK_MS) == 0 && dfg_now() == second &&
           dfg_cancel_level_of(controller->caller.cancel) == level)
        continue;
    eventfd_read(wake_fd.fd, &count);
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
        if (controller->shared.metrics)
            dfg_metrics_heartbeat(controller->shared.metrics);
        dfg_controller_pass(controller);
        if (controller->work_left)
            continue;
        if (!has_busy_workers(controller) &&
            (!options->controller.watch || dfg_cancel_level_of(options->caller.cancel) ||
             dfg_lease_failure(&controller->shared.lease, err)))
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
    controller->shared.wake_fd = -1;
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
