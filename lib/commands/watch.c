/* defrag_watch(), the guard: probes one cluster, and starts a run when core/guard.c says so or the
 * schedule fires. All of it is on the caller's thread, but for serving the metrics. */
#include "core/assess.h"
#include "core/guard.h"
#include "core/schedule.h"
#include "etcd/download.h"
#include "etcd/srv.h"
#include "http/http.h"
#include "http/metrics_server.h"
#include "report/metrics.h"
#include "report/warnings.h"
#include "sweep/hooks.h"
#include "sweep/sweep.h"
#include "util/system.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define USUAL_INTERVAL (30 * DFG_SECOND)
#define UNNAMED "etcd"

struct guard {
    const struct defrag_options *given;
    struct defrag_options loud;  /* For runs, whose events reach the caller. */
    struct defrag_options quiet; /* For probes, which would repeat themselves. */
    int64_t interval_ms;
    struct dfg_cron cron;
    int64_t last_tick;

    struct dfg_connection connection;
    struct dfg_pressure last_seen;
    struct dfg_backoff backoff;
    int64_t blamed_in_use; /* The size in use when a culprit was last looked for, or 0. */

    /* What has been said, so that the log shows only changes. */
    enum dfg_reason said_reason;
    size_t said_available;
    bool said_unreadable, said_no_quota;

    struct dfg_metrics_server *server;
    pthread_mutex_t mutex; /* Guards the series against the server. */
    struct dfg_cluster_metrics series;
};

static bool is_stopped(const struct guard *guard)
{
    return dfg_cancel_level_of(guard->given->caller.cancel) != DFG_NOT_CANCELLED;
}

/* A run may last for minutes, and its events show that we are alive. */
static void beat(void *context, const struct defrag_event *event)
{
    struct guard *guard = context;

    (void)event;
    dfg_metrics_server_heartbeat(guard->server);
}

static void beat_and_tell(void *context, const struct defrag_event *event)
{
    const struct dfg_caller *caller = &((struct guard *)context)->given->caller;

    beat(context, event);
    if (caller->observer)
        caller->observer(caller->observer_context, event);
}

static char *metrics_page(void *context)
{
    struct guard *guard = context;

    pthread_mutex_lock(&guard->mutex);
    char *page = dfg_metrics_text(&guard->series, 1);
    pthread_mutex_unlock(&guard->mutex);
    return page;
}

/* Certificates are rotated under us. While only half of the files are new, the old ones do. */
static void reload_connection(struct guard *guard)
{
    struct dfg_connection fresh;
    struct defrag_error err;
    bool readable = dfg_connection_from_options(&fresh, &guard->quiet, &err) == DEFRAG_OK;

    if (!readable && !guard->said_unreadable)
        dfg_emit(&guard->loud.caller, DEFRAG_EVENT_WARNING, NULL,
                 "going on with the credentials that were read before: %s", err.message);
    guard->said_unreadable = !readable;
    dfg_connection_release(readable ? &guard->connection : &fresh);
    if (readable)
        guard->connection = fresh;
}

/* Returns an ended report, or NULL when out of memory. */
static struct defrag_report *carry_out(struct guard *guard, enum defrag_command command,
                                       const struct defrag_options *options)
{
    struct defrag_report *report = dfg_report_new(command, options, dfg_now());
    struct defrag_error err;
    enum dfg_reason reason;

    if (!report)
        return NULL;
    if (dfg_srv_discover(&reason, &guard->connection, &options->connection, &options->caller, &err))
        dfg_report_end(report, reason, &err, dfg_now());
    else if (command == DEFRAG_RUN || options->command.prefixes)
        dfg_sweep(report, options, &guard->connection, NULL);
    else
        dfg_read_state(report, options, &guard->connection);
    return report;
}

static void say_changes(struct guard *guard, const struct defrag_report *probe,
                        const struct dfg_pressure *pressure)
{
    const struct dfg_caller *caller = &guard->loud.caller;
    enum dfg_reason reason = probe->result.code == DEFRAG_OK ? DFG_NO_REASON : probe->reason;
    bool no_quota = probe->result.code == DEFRAG_OK && !pressure->quota;

    if (reason && (reason != guard->said_reason || pressure->available != guard->said_available))
        dfg_emit(caller, DEFRAG_EVENT_WARNING, NULL, "%s", probe->result.message);
    else if (!reason && guard->said_reason)
        dfg_emit(caller, DEFRAG_EVENT_STEP, NULL, "the cluster is healthy again");
    if (no_quota && !guard->said_no_quota)
        dfg_emit(caller, DEFRAG_EVENT_WARNING, NULL,
                 "no member tells a quota, so the guard can act only once NOSPACE is raised; give "
                 "it with --etcd-storage-quota-bytes");
    guard->said_reason = reason;
    guard->said_available = pressure->available;
    guard->said_no_quota |= no_quota;
}

static struct dfg_pressure probe(struct guard *guard)
{
    struct dfg_pressure pressure = { 0 };

    reload_connection(guard);

    struct defrag_report *report = carry_out(guard, DEFRAG_STATUS, &guard->quiet);
    if (report && !is_stopped(guard)) {
        pressure = dfg_pressure_of(&report->cluster, &guard->quiet.sweep);
        dfg_note_growth(&pressure, &guard->last_seen, dfg_clock_ms());
        guard->last_seen = pressure;
        say_changes(guard, report, &pressure);
        pthread_mutex_lock(&guard->mutex);
        dfg_cluster_metrics_update_probe(&guard->series, report);
        if (pressure.answered && !dfg_is_pressed(&pressure))
            guard->series.culprit.bytes = guard->blamed_in_use = 0;
        pthread_mutex_unlock(&guard->mutex);
    }
    defrag_report_free(report);
    return pressure;
}

/* Returns whether it touched a member. */
static bool run(struct guard *guard, struct dfg_sweep_settings settings)
{
    struct defrag_options *options = &guard->loud;
    const char *file = options->command.metrics_file;
    struct defrag_error err;
    bool touched = false;

    options->sweep = settings;

    struct defrag_report *report = carry_out(guard, DEFRAG_RUN, options);
    if (!report) {
        dfg_emit(&options->caller, DEFRAG_EVENT_WARNING, NULL, "no run: out of memory");
        return false;
    }
    dfg_emit_error(&options->caller, report->result.code ? DEFRAG_EVENT_WARNING : DEFRAG_EVENT_STEP,
                   &report->result);
    pthread_mutex_lock(&guard->mutex);
    dfg_cluster_metrics_update(&guard->series, report);
    pthread_mutex_unlock(&guard->mutex);
    if (file && dfg_metrics_write_file(file, options->kube.cluster_name, report, &err))
        dfg_emit(&options->caller, DEFRAG_EVENT_WARNING, NULL, "the metrics were not written: %s",
                 err.message);
    DFG_EACH_MEMBER (member, &report->cluster)
        touched |= member->record.order > 0;
    defrag_report_free(report);
    return touched;
}

/* The pass streams the whole database, so it is repeated only once that has changed. */
static void name_culprit(struct guard *guard, const struct dfg_pressure *left)
{
    struct defrag_options options = guard->quiet;

    if (!left->data_above || llabs(left->in_use - guard->blamed_in_use) < left->quota / 20)
        return;
    options.command.prefixes = true;

    struct defrag_report *report = carry_out(guard, DEFRAG_STATUS, &options);
    if (report && report->has_contents) {
        guard->blamed_in_use = left->in_use;
        pthread_mutex_lock(&guard->mutex);
        dfg_cluster_metrics_name_culprit(&guard->series, &report->contents,
                                         left->quota / 100 * options.sweep.guard_above);
        pthread_mutex_unlock(&guard->mutex);
        if (guard->series.culprit.bytes > 0)
            dfg_emit(&guard->loud.caller, DEFRAG_EVENT_WARNING, NULL,
                     "the cluster is filling up with %s (%s)", guard->series.culprit.words,
                     DFG_SIZE(guard->series.culprit.bytes));
    }
    defrag_report_free(report);
}

static void relieve(struct guard *guard, const struct dfg_pressure *pressure)
{
    const struct dfg_caller *caller = &guard->loud.caller;
    struct dfg_sweep_settings settings =
        dfg_guard_relief(&guard->given->sweep, pressure, &guard->backoff);

    if (pressure->nospace)
        dfg_emit(caller, DEFRAG_EVENT_STEP, NULL, "starting a run: the cluster is read-only");
    else
        dfg_emit(caller, DEFRAG_EVENT_STEP, NULL, "starting a run: a member has %s of its %s",
                 DFG_SIZE(pressure->size), DFG_SIZE(pressure->quota));

    bool froze = run(guard, settings);
    struct dfg_pressure left = probe(guard);
    if (is_stopped(guard))
        return;

    /* The long wait after a pause is for the same run again, and the next one will be stronger. */
    bool more_to_try = dfg_guard_has_more_to_try(&settings) && left.data_above;
    dfg_guard_back_off(&guard->backoff, &left, froze && !more_to_try, dfg_clock_ms(),
                       guard->interval_ms);
    if (!guard->backoff.length_ms)
        return;
    dfg_emit(caller, DEFRAG_EVENT_STEP, NULL,
             "that was not enough; the next run is in %s, or sooner if the database grows",
             DFG_TIME(guard->backoff.length_ms));
    if (!more_to_try)
        name_culprit(guard, &left);
}

static bool schedule_fires(struct guard *guard)
{
    int64_t now = dfg_now();

    if (!guard->given->controller.schedule)
        return false;
    if (guard->last_tick > now) /* The clock was put back. */
        guard->last_tick = now;
    return dfg_cron_next(&guard->cron, guard->last_tick) <= now;
}

static void sweep_on_schedule(struct guard *guard)
{
    dfg_emit(&guard->loud.caller, DEFRAG_EVENT_STEP, NULL, "starting the scheduled sweep");
    run(guard, dfg_guard_routine(&guard->given->sweep));
    guard->last_tick = dfg_now();
}

static void sleep_until(struct guard *guard, int64_t wake_at)
{
    for (int64_t left; (left = wake_at - dfg_clock_ms()) > 0 && !schedule_fires(guard);) {
        dfg_metrics_server_heartbeat(guard->server);
        if (!dfg_pause(left < DFG_SECOND ? left : DFG_SECOND, guard->given->caller.cancel,
                       DFG_CANCEL_GRACEFUL))
            return;
    }
}

static void keep_watch(struct guard *guard)
{
    while (!is_stopped(guard)) {
        int64_t began = dfg_clock_ms();
        struct dfg_pressure pressure = probe(guard);

        dfg_metrics_server_heartbeat(guard->server);
        if (dfg_guard_acts(&guard->backoff, &pressure, dfg_clock_ms(), guard->interval_ms))
            relieve(guard, &pressure);
        if (!is_stopped(guard) && schedule_fires(guard))
            sweep_on_schedule(guard);
        sleep_until(guard, began + guard->interval_ms);
    }
}

static enum defrag_code blame_flag(struct defrag_error *err, const char *flag)
{
    struct defrag_error cause = *err;

    dfg_fail(err, cause.code, "%s: %s", flag, cause.message);
    memcpy(err->hint, cause.hint, sizeof(err->hint));
    return err->code;
}

static enum defrag_code read_timing(struct guard *guard, struct defrag_error *err)
{
    const struct dfg_controller_settings *settings = &guard->given->controller;

    guard->interval_ms = dfg_option_source(guard->given, "probe-interval") == DFG_DEFAULT
                             ? USUAL_INTERVAL
                             : settings->probe_interval;
    guard->last_tick = dfg_now();
    if (guard->interval_ms <= 0)
        return dfg_fail(err, DEFRAG_EINVAL, "run --watch needs a --probe-interval above zero");
    if (!settings->schedule)
        return DEFRAG_OK;
    if (dfg_cron_parse(&guard->cron, settings->schedule, err))
        return blame_flag(err, "--schedule");
    if (settings->time_zone && dfg_zone_find(&guard->cron.zone, settings->time_zone, err))
        return blame_flag(err, "--time-zone");
    return DEFRAG_OK;
}

/* Reads and checks all input, so that a mistake shows now and not in the first emergency. */
static enum defrag_code set_up(struct guard *guard, struct defrag_error *err)
{
    const struct defrag_options *options = guard->given;
    const char *name = options->kube.cluster_name, *address = options->controller.metrics_listen;

    if (dfg_options_check_watch(options, err) || read_timing(guard, err) ||
        dfg_libcurl_start(err) || dfg_hook_commands_check(&options->sweep.hooks, err) ||
        (options->sweep.snapshot && dfg_snapshot_check_folder(options->sweep.snapshot, err)) ||
        (options->command.metrics_file &&
         dfg_metrics_check_file(options->command.metrics_file, err)) ||
        dfg_connection_from_options(&guard->connection, options, err))
        return err->code;
    if (!dfg_cluster_metrics_init(&guard->series, NULL, name ? name : UNNAMED))
        return dfg_fail_memory(err);
    guard->loud = guard->quiet = *options;
    defrag_options_observe(&guard->loud, beat_and_tell, guard);
    defrag_options_observe(&guard->quiet, beat, guard);
    guard->quiet.sweep = dfg_guard_routine(&options->sweep);
    guard->quiet.sweep.metrics_only_for_quota = true;
    return address ? dfg_metrics_server_start(&guard->server, address, metrics_page, guard, err)
                   : DEFRAG_OK;
}

static void announce(struct guard *guard)
{
    struct defrag_report *scratch = dfg_report_new(DEFRAG_RUN, guard->given, dfg_now());
    char schedule[96] = "";

    if (scratch)
        dfg_warn_of_ignored_variables(scratch, guard->given);
    defrag_report_free(scratch);
    if (guard->given->controller.schedule)
        dfg_format(schedule, sizeof(schedule), "; the first scheduled sweep is in %s",
                   DFG_TIME((dfg_cron_next(&guard->cron, guard->last_tick) - guard->last_tick) *
                            DFG_SECOND));
    dfg_emit(&guard->loud.caller, DEFRAG_EVENT_STEP, NULL,
             "probing every %s, to make room above %lld%% of the quota%s",
             DFG_TIME(guard->interval_ms), (long long)guard->quiet.sweep.guard_above, schedule);
}

enum defrag_code defrag_watch(const struct defrag_options *options, struct defrag_error *err)
{
    struct guard *guard = calloc(1, sizeof(*guard));

    if (!guard)
        return dfg_fail_memory(err);
    guard->given = options;
    guard->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (set_up(guard, err) == DEFRAG_OK) {
        announce(guard);
        keep_watch(guard);
        *err = (struct defrag_error){ .message = "stopped" };
    }
    dfg_metrics_server_stop(guard->server);
    dfg_cluster_metrics_release(&guard->series);
    dfg_connection_release(&guard->connection);
    free(guard);
    return err->code;
}
