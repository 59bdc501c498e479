/* status -A and status -l: lists the clusters, probes as many at a time as the limit on open files
 * allows, and says where to start. */
#include "report/fleet.h"
#include "http/http.h"
#include "kube/names.h"
#include "options/table.h"
#include "report/suggest.h"
#include "resources/find_cluster.h"
#include "sweep/sweep.h"
#include "util/pool.h"

#include <pthread.h>
#include <stdlib.h>

/* Over TLS, each takes above 1 MiB. */
#define MAX_THREADS 32
/* For a credential plugin. */
#define RESERVED_FILES 4

/* The thread has it to itself from its start until its task is done. */
struct worker {
    struct fleet_probe *probe;
    struct dfg_task *task; /* NULL while it is idle. */
    size_t index;          /* Of the name, and of the entry that it alone fills. */
    struct dfg_caller caller;
    struct dfg_api api; /* Keeps its connection from one cluster to the next. */
    bool out_of_memory;
};

struct fleet_probe {
    struct dfg_fleet_entry *entries;
    const struct dfg_cluster_names *names;
    struct dfg_login *login;
    const struct defrag_options *options;

    struct dfg_pool *pool;
    struct worker workers[MAX_THREADS];
    size_t worker_count, busy;
    struct {
        bool started;
        size_t sockets; /* After it ran short. Else 0. */
    } * clusters;
    size_t first_waiting, done;
    bool out_of_memory;

    pthread_mutex_t observer_mutex;
    int64_t started_at, ticked_at;
};

/* A copy of the options that leads to this cluster alone. NULL when out of memory. */
static struct defrag_options *options_for_cluster(const struct defrag_options *options,
                                                  const char *namespace_name, const char *name)
{
    struct defrag_options *copy = defrag_options_copy(options);
    struct defrag_error err;

    if (!copy)
        return NULL;
    /* Variables may have set these. Our own credentials must never reach another's endpoints. */
    for (size_t i = 0; i < dfg_option_count; i++)
        if (dfg_option_is_for_one_cluster(&dfg_option_table[i]))
            defrag_options_unset(copy, dfg_option_table[i].info.name, &err);
    if (defrag_options_set(copy, "namespace", namespace_name, &err) == DEFRAG_OK &&
        defrag_options_set(copy, "cluster-name", name, &err) == DEFRAG_OK)
        return copy;
    defrag_options_free(copy);
    return NULL;
}

static void relay(struct fleet_probe *probe, const struct defrag_event *event)
{
    const struct dfg_caller *caller = &probe->options->caller;

    pthread_mutex_lock(&probe->observer_mutex);
    caller->observer(caller->observer_context, event);
    pthread_mutex_unlock(&probe->observer_mutex);
}

static void tick(struct fleet_probe *probe)
{
    int64_t now = dfg_clock_ms();
    char text[80];

    if (!probe->options->caller.observer || now - probe->ticked_at < DFG_TICK_MS)
        return;
    probe->ticked_at = now;
    dfg_format(text, sizeof(text), "probed %zu of %zu clusters", probe->done, probe->names->count);
    relay(probe, &(struct defrag_event){ .kind = DEFRAG_EVENT_TICK,
                                         .text = text,
                                         .elapsed_ms = now - probe->started_at,
                                         .step = DEFRAG_STEP_PROBE });
}

/* The steps and warnings of each cluster would bury the table. Its document has the warnings. */
static void relay_detail(void *context, const struct defrag_event *event)
{
    if (event->kind == DEFRAG_EVENT_DETAIL)
        relay(context, event);
}

static void take_status(struct defrag_report *report, struct dfg_api *api,
                        struct defrag_options *options)
{
    struct dfg_target target;
    struct defrag_error err;

    /* A page of metrics costs a member several times as much as the rest of a probe. */
    options->sweep.metrics_only_for_quota = true;
    if (dfg_target_find(&target, &options->sweep.quota, api, &options->kube, true, &err) !=
        DEFRAG_OK)
        dfg_report_end(report, target.reason, &err, dfg_now());
    else
        dfg_read_state(report, options, &target.connection);
    dfg_target_release(&target);
}

/* Returns false when out of memory. */
static bool keep_result(struct worker *worker, struct defrag_report *report,
                        const struct defrag_options *options)
{
    struct dfg_task_needs needs = dfg_task_needs(worker->task);

    if (needs.ran_short && !needs.hopeless)
        return true;
    if (needs.hopeless)
        dfg_report_lack_of_files(report, DEFRAG_EFAILED);
    return report->reason == DFG_CLUSTER_NOT_FOUND ||
           (report->result.code != DEFRAG_ENOMEM &&
            dfg_fleet_entry_fill(&worker->probe->entries[worker->index], report, options));
}

static void probe_cluster(void *context)
{
    struct worker *worker = context;
    const struct dfg_cluster_name *name = &worker->probe->names->items[worker->index];
    struct defrag_options *options =
        options_for_cluster(worker->probe->options, name->namespace_name, name->name);
    struct defrag_report *report =
        options ? dfg_report_new(DEFRAG_STATUS, options, dfg_now()) : NULL;
    char object[320];

    if (report) {
        dfg_format(object, sizeof(object), "%s/%s", name->namespace_name, name->name);
        options->caller = worker->caller;
        options->caller.object = object;
        take_status(report, &worker->api, options);
    }
    worker->out_of_memory = !report || !keep_result(worker, report, options);
    defrag_report_free(report);
    defrag_options_free(options);
}

/* Returns false if the sockets or a thread cannot be had now. */
static bool start(struct fleet_probe *probe, size_t index)
{
    struct worker *worker = probe->workers;

    while (worker->task)
        worker++;
    if (!(worker->task = dfg_task_open(probe->pool, NULL, probe->clusters[index].sockets)))
        return false;
    worker->probe = probe;
    worker->index = index;
    worker->caller = probe->options->caller;
    worker->caller.observer = worker->caller.observer ? relay_detail : NULL;
    worker->caller.observer_context = probe;
    if (!worker->api.login)
        dfg_api_init(&worker->api, probe->login, &worker->caller,
                     probe->options->connection.dial_timeout);
    if (dfg_task_start(worker->task, &worker->caller, probe_cluster, worker))
        return true;
    dfg_task_close(worker->task);
    worker->task = NULL;
    probe->out_of_memory |= probe->busy == 0;
    return false;
}

/* One that needs a large share does not hold up those behind it. */
static void start_waiting(struct fleet_probe *probe)
{
    size_t count = probe->names->count;

    while (probe->first_waiting < count && probe->clusters[probe->first_waiting].started)
        probe->first_waiting++;
    for (size_t i = probe->first_waiting; i < count && probe->busy < probe->worker_count; i++) {
        if (probe->clusters[i].started)
            continue;
        probe->clusters[i].started = start(probe, i);
        probe->busy += probe->clusters[i].started;
        if (!probe->clusters[i].started && !probe->clusters[i].sockets)
            return;
    }
}

static void collect(struct fleet_probe *probe, struct worker *worker)
{
    struct dfg_task_needs needs = dfg_task_needs(worker->task);

    dfg_task_close(worker->task);
    worker->task = NULL;
    probe->busy--;
    probe->out_of_memory |= worker->out_of_memory;
    if (!needs.ran_short || needs.hopeless) {
        probe->done++;
        return;
    }
    probe->clusters[worker->index].started = false;
    probe->clusters[worker->index].sockets = needs.sockets;
    if (worker->index < probe->first_waiting)
        probe->first_waiting = worker->index;
}

static bool is_cancelled(const struct fleet_probe *probe)
{
    return dfg_cancel_level_of(probe->options->caller.cancel) != DFG_NOT_CANCELLED;
}

static bool has_more_to_start(const struct fleet_probe *probe)
{
    return probe->done + probe->busy < probe->names->count && !probe->out_of_memory &&
           !is_cancelled(probe);
}

static void probe_all(struct fleet_probe *probe)
{
    probe->started_at = probe->ticked_at = dfg_clock_ms();
    while (probe->busy > 0 || has_more_to_start(probe)) {
        if (has_more_to_start(probe))
            start_waiting(probe);
        dfg_pool_wait(probe->pool);
        for (size_t i = 0; i < probe->worker_count; i++)
            if (probe->workers[i].task && dfg_task_is_done(probe->workers[i].task))
                collect(probe, &probe->workers[i]);
        tick(probe);
    }
    for (size_t i = 0; i < probe->worker_count; i++)
        dfg_api_release(&probe->workers[i].api);
}

static enum defrag_code probe_in_pool(struct fleet_probe *probe, struct defrag_error *err)
{
    struct dfg_pool_size size = dfg_pool_size_for(dfg_spare_files(RESERVED_FILES), 1, MAX_THREADS);

    if (dfg_pool_new(&probe->pool, size.sockets, err) != DEFRAG_OK)
        return err->code;
    probe->worker_count = size.threads;
    probe_all(probe);
    dfg_pool_free(probe->pool);
    if (is_cancelled(probe))
        return dfg_fail(err, DEFRAG_ECANCELLED, "stopped on request; nothing was touched");
    return probe->out_of_memory ? dfg_fail_memory(err) : DEFRAG_OK;
}

/* Fills an entry for each name, except where the cluster has been deleted since it was listed. */
static enum defrag_code probe_fleet(struct dfg_fleet_entry *entries,
                                    const struct dfg_cluster_names *names, struct dfg_login *login,
                                    const struct defrag_options *options, struct defrag_error *err)
{
    struct fleet_probe *probe = calloc(1, sizeof(*probe));

    if (!probe)
        return dfg_fail_memory(err);
    probe->entries = entries;
    probe->names = names;
    probe->login = login;
    probe->options = options;
    probe->observer_mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    probe->clusters = calloc(names->count + 1, sizeof(*probe->clusters));

    enum defrag_code rc = probe->clusters ? probe_in_pool(probe, err) : dfg_fail_memory(err);
    free(probe->clusters);
    free(probe);
    return rc;
}

static enum defrag_code check_options(const struct defrag_options *options,
                                      struct defrag_error *err)
{
    if (dfg_options_check_fleet(options, err) != DEFRAG_OK)
        return err->code;
    if (dfg_options_name_a_cluster(options))
        dfg_emit(&options->caller, DEFRAG_EVENT_WARNING, NULL,
                 "the variables that give endpoints or credentials are not used with -A or -l; "
                 "unset them before you run a command with --cluster-name");
    return DEFRAG_OK;
}

static enum defrag_code list_clusters(struct dfg_cluster_names *out, struct dfg_login *login,
                                      const struct defrag_options *options,
                                      struct defrag_error *err)
{
    const char *namespace_name =
        dfg_fleet_spans_namespaces(options) ? NULL : login->config.namespace_name;
    struct dfg_api api;

    dfg_api_init(&api, login, &options->caller, options->connection.dial_timeout);

    enum defrag_code code =
        dfg_list_clusters(out, &api, namespace_name, dfg_fleet_selector(options), err);
    dfg_api_release(&api);
    return code;
}

static void say_there_is_none(struct defrag_error *result, const char *namespace_name,
                              const struct defrag_options *options)
{
    const char *selector = dfg_fleet_selector(options);

    dfg_format(result->message, sizeof(result->message), "no cluster%s%s was found in %s%s",
               selector ? " with the labels " : "", selector ? selector : "",
               dfg_fleet_spans_namespaces(options) ? "any namespace" : "namespace ",
               dfg_fleet_spans_namespaces(options) ? "" : namespace_name);
    dfg_hint(result, "A cluster is an EtcdCluster, or a Secret labelled %s=true.",
             DFG_CLUSTER_LABEL);
}

static enum defrag_code suggest_status(struct defrag_fleet *fleet, const struct defrag_cluster *row,
                                       const struct defrag_options *options)
{
    struct defrag_options *own = options_for_cluster(options, row->namespace_name, row->name);

    if (!own)
        return dfg_fail_memory(&fleet->result);
    dfg_hint(&fleet->result, "Start at the top. This says what that cluster needs:");
    dfg_suggest(&fleet->result, own, "status");
    defrag_options_free(own);
    return fleet->result.code;
}

static enum defrag_code survey(struct defrag_fleet *fleet, struct dfg_cluster_names *names,
                               struct dfg_login *login, const struct defrag_options *options)
{
    struct defrag_error *result = &fleet->result;

    if (list_clusters(names, login, options, result) != DEFRAG_OK)
        return result->code;
    if (!(fleet->entries = calloc(names->count + 1, sizeof(*fleet->entries))))
        return dfg_fail_memory(result);
    fleet->count = names->count;
    if (probe_fleet(fleet->entries, names, login, options, result) != DEFRAG_OK) {
        dfg_fleet_clear(fleet); /* Some rows could pass for all. */
        return result->code;
    }
    *result = (struct defrag_error){ 0 };
    dfg_fleet_sort(fleet);
    if (fleet->count == 0) {
        say_there_is_none(result, login->config.namespace_name, options);
        return DEFRAG_OK;
    }
    dfg_fleet_conclude(fleet);

    const struct defrag_cluster *worst = &fleet->entries[0].row;
    return worst->next == DEFRAG_NEXT_NOTHING ? result->code
                                              : suggest_status(fleet, worst, options);
}

enum defrag_code defrag_fleet_status(struct defrag_fleet **fleet,
                                     const struct defrag_options *options, struct defrag_error *err)
{
    struct dfg_cluster_names names = { 0 };
    struct dfg_login *login = NULL;

    if (!(*fleet = calloc(1, sizeof(**fleet))))
        return dfg_fail_memory(err);

    struct defrag_error *result = &(*fleet)->result;
    if (check_options(options, result) == DEFRAG_OK && dfg_libcurl_start(result) == DEFRAG_OK &&
        dfg_login_new(&login, &options->kube, result) == DEFRAG_OK)
        survey(*fleet, &names, login, options);
    dfg_cluster_names_release(&names);
    dfg_login_free(login);
    *err = *result;
    return err->code;
}
