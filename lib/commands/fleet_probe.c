/* Takes the status of many clusters, on as many threads as the limit on open files allows. */
#include "commands/fleet_probe.h"

#include "kube/resources/find_cluster.h"
#include "options/table.h"
#include "sweep/sweep.h"
#include "util/thread.h"

#include <stdlib.h>
#include <sys/resource.h>

/* Over TLS, each takes above 1 MiB. */
#define MAX_THREADS 32
/* Four connections to each of five members, one to the API server, and libcurl's own. */
#define FILES_PER_THREAD 28
/* For the program around the library. */
#define RESERVED_FILES 16

/* What the threads share. Each takes the next name, and alone fills that name's entry. */
struct fleet_probe {
    struct dfg_fleet_entry *entries;
    const struct dfg_cluster_names *names;
    struct dfg_login *login;
    const struct defrag_options *options;
    atomic_size_t next, done;
    atomic_bool out_of_memory;

    pthread_mutex_t observer_mutex;
    int64_t started_at, ticked_at;
};

struct defrag_options *dfg_options_for_cluster(const struct defrag_options *options,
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

static void tick(struct fleet_probe *probe)
{
    const struct dfg_caller *caller = &probe->options->caller;
    int64_t now = dfg_clock_ms();
    char text[80];

    if (now - probe->ticked_at < DFG_TICK_MS)
        return;
    probe->ticked_at = now;
    dfg_format(text, sizeof(text), "probed %zu of %zu clusters", atomic_load(&probe->done),
               probe->names->count);
    caller->observer(caller->observer_context,
                     &(struct defrag_event){ .kind = DEFRAG_EVENT_TICK,
                                             .text = text,
                                             .elapsed_ms = now - probe->started_at,
                                             .step = DEFRAG_STEP_PROBE });
}

/* The steps and warnings of each cluster would bury the table. Its document has the warnings. */
static void relay_event(void *context, const struct defrag_event *event)
{
    struct fleet_probe *probe = context;
    const struct dfg_caller *caller = &probe->options->caller;

    pthread_mutex_lock(&probe->observer_mutex);
    if (event->kind == DEFRAG_EVENT_DETAIL)
        caller->observer(caller->observer_context, event);
    else
        tick(probe);
    pthread_mutex_unlock(&probe->observer_mutex);
}

static struct dfg_caller relaying_caller(struct fleet_probe *probe, const char *object)
{
    struct dfg_caller caller = probe->options->caller;

    caller.observer = caller.observer ? relay_event : NULL;
    caller.observer_context = probe;
    caller.object = object;
    return caller;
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
static bool probe_cluster(struct fleet_probe *probe, struct dfg_api *api, size_t index)
{
    const struct dfg_cluster_name *name = &probe->names->items[index];
    struct defrag_options *options =
        dfg_options_for_cluster(probe->options, name->namespace_name, name->name);
    struct defrag_report *report =
        options ? dfg_report_new(DEFRAG_STATUS, options, dfg_now()) : NULL;
    bool kept = false;
    char object[320];

    if (report) {
        dfg_format(object, sizeof(object), "%s/%s", name->namespace_name, name->name);
        options->caller = relaying_caller(probe, object);
        take_status(report, api, options);
        kept = report->reason == DFG_CLUSTER_NOT_FOUND ||
               (report->result.code != DEFRAG_ENOMEM &&
                dfg_fleet_entry_fill(&probe->entries[index], report, options));
    }
    defrag_report_free(report);
    defrag_options_free(options);
    return kept;
}

static bool is_cancelled(const struct fleet_probe *probe)
{
    return dfg_cancel_level_of(probe->options->caller.cancel) != DFG_NOT_CANCELLED;
}

static void *probe_until_done(void *context)
{
    struct fleet_probe *probe = context;
    struct dfg_caller caller = relaying_caller(probe, NULL);
    struct dfg_api api;
    size_t index = 0;

    dfg_api_init(&api, probe->login, &caller, probe->options->connection.dial_timeout);
    while (!is_cancelled(probe) && !probe->out_of_memory &&
           (index = probe->next++) < probe->names->count) {
        if (!probe_cluster(probe, &api, index))
            probe->out_of_memory = true;
        probe->done++;
    }
    dfg_api_release(&api);
    return NULL;
}

static size_t thread_count(size_t clusters)
{
    struct rlimit files = { 0 };

    getrlimit(RLIMIT_NOFILE, &files);

    rlim_t count =
        files.rlim_cur > RESERVED_FILES ? (files.rlim_cur - RESERVED_FILES) / FILES_PER_THREAD : 0;
    if (count > MAX_THREADS)
        count = MAX_THREADS;
    return count < clusters ? (size_t)count : clusters;
}

enum defrag_code dfg_probe_fleet(struct dfg_fleet_entry *entries,
                                 const struct dfg_cluster_names *names, struct dfg_login *login,
                                 const struct defrag_options *options, struct defrag_error *err)
{
    struct fleet_probe probe = { .entries = entries,
                                 .names = names,
                                 .login = login,
                                 .options = options,
                                 .observer_mutex = PTHREAD_MUTEX_INITIALIZER };
    pthread_t threads[MAX_THREADS];
    size_t wanted = thread_count(names->count), started = 0;

    probe.started_at = probe.ticked_at = dfg_clock_ms();

    /* The calling thread is one of them, so the work gets done even if no other can start. */
    while (started + 1 < wanted && dfg_start_thread(&threads[started], probe_until_done, &probe))
        started++;
    probe_until_done(&probe);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    if (is_cancelled(&probe))
        return dfg_fail(err, DEFRAG_ECANCELLED, "stopped on request; nothing was touched");
    return probe.out_of_memory ? dfg_fail_memory(err) : DEFRAG_OK;
}
