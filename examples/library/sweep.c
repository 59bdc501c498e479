/* Plans a sweep, carries it out with progress, and stops cleanly on Ctrl-C.
 *
 *   cc sweep.c $(pkg-config --cflags --libs libdefrag) -o sweep
 *   ./sweep endpoints=http://127.0.0.1:2379 free-space-above=100Mi
 */
#define _POSIX_C_SOURCE 200809L /* NOLINT: the name is POSIX's. */

#include <defrag.h>

#include <signal.h>
#include <stdio.h>
#include <string.h>

#if !DEFRAG_VERSION_AT_LEAST(0, 2, 0)
#error "defrag_report_member() needs libdefrag 0.2"
#endif

static struct defrag_cancel *cancel;

static void on_signal(int number)
{
    (void)number;
    defrag_cancel_request(cancel);
}

static void show_progress(void *log, const struct defrag_event *event)
{
    if (event->kind == DEFRAG_EVENT_STEP || event->kind == DEFRAG_EVENT_WARNING)
        fprintf(log, "%s: %s\n", event->member ? event->member : "cluster", event->text);
}

static void show_members(const struct defrag_report *report)
{
    static const char *const outcomes[] = {
        [DEFRAG_PENDING] = "Pending",
        [DEFRAG_SKIPPED] = "Skipped",
        [DEFRAG_DEFRAGMENTED] = "Defragmented",
        [DEFRAG_FAILED] = "Failed",
    };
    const struct defrag_member *member;

    for (size_t i = 0; (member = defrag_report_member(report, i)); i++) {
        printf("%s %s", member->name, outcomes[member->outcome]);
        if (member->size_after != DEFRAG_UNKNOWN)
            printf(", %s reclaimed",
                   defrag_size_words(member->size_before - member->size_after).text);
        putchar('\n');
    }
}

/* Each argument is NAME=VALUE, where NAME is a flag of etcd-defrag(1). */
static enum defrag_code configure(struct defrag_options *options, char **arguments,
                                  struct defrag_error *err)
{
    for (; *arguments; arguments++) {
        char *value = strchr(*arguments, '=');
        if (value)
            *value++ = '\0';
        if (defrag_options_set(options, *arguments, value ? value : "true", err) != DEFRAG_OK)
            return err->code;
    }
    defrag_options_observe(options, show_progress, stderr);
    defrag_options_cancel_by(options, cancel);
    return defrag_options_read_environment(options, err);
}

static enum defrag_code plan_and_sweep(const struct defrag_options *options,
                                       struct defrag_error *err)
{
    struct defrag_report *report;
    int64_t has_work = 0;

    enum defrag_code code = defrag_plan(&report, options, err);
    if (report) {
        puts("Plan:");
        show_members(report);
        defrag_report_number(&has_work, report, DEFRAG_SUMMARY, 0, "attention");
    }
    defrag_report_free(report);
    /* A read-only cluster is the one that most needs the sweep. */
    if (code != DEFRAG_ENOSPACE && (code != DEFRAG_OK || !has_work))
        return code;

    code = defrag_run(&report, options, err);
    if (report) { /* After a failure too, it says which members were done. */
        puts("Result:");
        show_members(report);
    }
    defrag_report_free(report);
    return code;
}

int main(int argc, char **argv)
{
    const struct sigaction stop = { .sa_handler = on_signal }, ignore = { .sa_handler = SIG_IGN };
    struct defrag_error err = { DEFRAG_ENOMEM, "out of memory", "" };
    struct defrag_options *options = defrag_options_new();
    enum defrag_code code = DEFRAG_ENOMEM;

    (void)argc;
    cancel = defrag_cancel_new();
    sigaction(SIGPIPE, &ignore, NULL);
    if (options && cancel) {
        sigaction(SIGINT, &stop, NULL);
        code = configure(options, argv + 1, &err);
    }
    if (code == DEFRAG_OK)
        code = plan_and_sweep(options, &err);
    if (code != DEFRAG_OK)
        fprintf(stderr, "%s\n%s\n", err.message, err.hint);
    sigaction(SIGINT, &ignore, NULL); /* The handler must not outlive the handle. */
    defrag_options_free(options);
    defrag_cancel_free(cancel);
    return (int)code;
}
