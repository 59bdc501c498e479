/* defrag_reconcile(): setting up, the loop, and tearing down. */
#include "http/libcurl.h"
#include "kube/controller/controller.h"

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
    const struct defrag_options *caller;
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
    if (dfg_options_check(options, DEFRAG_RECONCILE, err) != DEFRAG_OK)
        return err->code;
    if (!options->cluster_name && dfg_options_name_a_cluster(options))
        dfg_emit(
            options, DEFRAG_EVENT_WARNING, NULL,
            "the connection options are not used, because no --cluster-name says whose they are");
    if (!options->cluster_name)
        return DEFRAG_OK;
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

static enum defrag_code make_tasks(struct dfg_reconciler *reconciler, struct defrag_error *err)
{
    size_t jobs = (size_t)reconciler->options.jobs;
    struct rlimit open_files = { 0 };

    getrlimit(RLIMIT_NOFILE, &open_files);

    size_t count = jobs + dfg_probe_worker_count(open_files.rlim_cur, jobs);
    if (!(reconciler->tasks = calloc(count, sizeof(*reconciler->tasks))))
        return dfg_fail_memory(err);
    reconciler->task_count = count;
    for (size_t i = 0; i < count; i++)
        reconciler->tasks[i].worker = i < jobs ? DFG_JOB_WORKER : DFG_PROBE_WORKER;
    return DEFRAG_OK;
}

static enum defrag_code set_up(struct dfg_reconciler *reconciler, struct defrag_error *err)
{
    struct dfg_shared *shared = &reconciler->shared;
    struct defrag_options *options = &shared->options;

    if (check_flags(options, err) || dfg_libcurl_start(err) ||
        dfg_login_new(&shared->login, options, err))
        return err->code;
    options->namespace_name = shared->login->config.namespace_name;
    reconciler->options = *options;
    reconciler->options.object = reconciler->label;
    dfg_api_init(&reconciler->api, shared->login, &reconciler->options);
    reconciler->api.timeout_ms = WRITE_TIMEOUT_MS;
    if ((shared->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return dfg_fail(err, DEFRAG_EFAILED, "cannot make an eventfd: %s", strerror(errno));
    dfg_lease_init(&shared->lease, shared->login, options, shared->bell);
    if (make_tasks(reconciler, err))
        return err->code;
    if (options->metrics_listen && !(shared->metrics = dfg_metrics_new()))
        return dfg_fail_memory(err);
    if (shared->metrics && dfg_metrics_listen(shared->metrics, options->metrics_listen, err))
        return err->code;
    /* Runs after policies, or a policy could list as active a run that we have not heard of. */
    if (dfg_feed_open(&reconciler->policies, &dfg_policies, shared->login, options, shared->bell,
                      err) ||
        dfg_feed_open(&reconciler->runs, &dfg_runs, shared->login, options, shared->bell, err))
        return err->code;
    if (reconciler->policies.lacked_crd)
        dfg_emit(options, DEFRAG_EVENT_STEP, NULL,
                 "serving only runs: the CRD %s.%s is not installed", dfg_policies.plural,
                 dfg_policies.group);
    if (options->cozystack)
        return DEFRAG_OK;
    return dfg_feed_open(&reconciler->clusters, &dfg_clusters, shared->login, options, shared->bell,
                         err);
}

static void tear_down(struct dfg_reconciler *reconciler)
{
    for (size_t i = 0; i < reconciler->task_count; i++) {
        dfg_task_clear(&reconciler->tasks[i]);
        dfg_api_release(&reconciler->tasks[i].api);
    }
    free(reconciler->tasks);
    dfg_lease_release(&reconciler->shared.lease);
    dfg_feed_close(&reconciler->runs);
    dfg_feed_close(&reconciler->policies);
    dfg_feed_close(&reconciler->clusters);
    dfg_api_release(&reconciler->api);
    if (reconciler->shared.metrics)
        dfg_metrics_free(reconciler->shared.metrics);
    dfg_login_free(reconciler->shared.login);
    if (reconciler->shared.bell >= 0)
        close(reconciler->shared.bell);
}

static bool has_tasks(const struct dfg_reconciler *reconciler)
{
    for (size_t i = 0; i < reconciler->task_count; i++)
        if (reconciler->tasks[i].kind != DFG_IDLE)
            return true;
    return false;
}

/* Until there is news, a new second begins, or we are asked to stop. */
static void rest(const struct dfg_reconciler *reconciler, int64_t second)
{
    struct pollfd bell = { reconciler->shared.bell, POLLIN, 0 };
    enum dfg_urge urge = dfg_cancel_urge(reconciler->options.cancel);
    eventfd_t rings = 0;

    while (poll(&bell, 1, DFG_TICK_MS) == 0 && dfg_now() == second &&
           dfg_cancel_urge(reconciler->options.cancel) == urge)
        continue;
    eventfd_read(bell.fd, &rings);
}

static enum defrag_code conclude(struct dfg_reconciler *reconciler, struct defrag_error *err)
{
    struct dfg_lease *lease = &reconciler->shared.lease;

    /* That is how a watch is meant to end. */
    if (dfg_cancel_urge(reconciler->options.cancel) != DFG_GO_ON)
        return dfg_fail(err, reconciler->options.watch ? DEFRAG_OK : DEFRAG_ECANCELLED,
                        "stopped; the next reconciler resumes what is left");
    if (dfg_lease_failure(lease, err))
        return err->code;
    if (lease->standing_for_election && dfg_lease_standing(lease) == DFG_STANDBY)
        return dfg_fail(err, DEFRAG_EDEFERRED, "another reconciler holds the Lease %s/%s",
                        reconciler->options.namespace_name, lease->name);
    if (lease->standing_for_election && dfg_lease_standing(lease) != DFG_ELECTED)
        return dfg_fail(err, DEFRAG_EFAILED, "the Lease %s/%s could not be renewed",
                        reconciler->options.namespace_name, lease->name);
    *err = reconciler->outcome;
    return err->code;
}

static enum defrag_code serve(struct dfg_reconciler *reconciler, struct defrag_error *err)
{
    const struct defrag_options *options = &reconciler->shared.options;

    if (options->watch)
        dfg_lease_stand(&reconciler->shared.lease);
    for (reconciler->now = dfg_now();;) {
        int64_t second = dfg_now();

        if (options->watch)
            reconciler->now = second;
        if (reconciler->shared.metrics)
            dfg_metrics_heartbeat(reconciler->shared.metrics);
        dfg_turn(reconciler);
        if (reconciler->work_left)
            continue;
        if (!has_tasks(reconciler) && (!options->watch || dfg_cancel_urge(options->cancel) ||
                                       dfg_lease_failure(&reconciler->shared.lease, err)))
            return conclude(reconciler, err);
        rest(reconciler, second);
    }
}

enum defrag_code defrag_reconcile(const struct defrag_options *options, struct defrag_error *err)
{
    struct relay relay = { options, PTHREAD_MUTEX_INITIALIZER };
    struct dfg_reconciler *reconciler = calloc(1, sizeof(*reconciler));

    if (!reconciler)
        return dfg_fail_memory(err);
    reconciler->shared.bell = -1;
    reconciler->shared.options = *options;
    if (options->observer)
        defrag_options_observe(&reconciler->shared.options, relay_event, &relay);

    enum defrag_code rc = set_up(reconciler, err);
    if (rc == DEFRAG_OK)
        rc = serve(reconciler, err);
    tear_down(reconciler);
    free(reconciler);
    return rc;
}
