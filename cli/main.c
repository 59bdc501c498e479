/* Runs one command, prints its report and picks the exit status. */
#include "commands.h"
#include "flags.h"
#include "show.h"
#include "signals.h"
#include "terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <malloc.h>
#include <openssl/evp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    EXIT_BAD_INPUT = 2,
    EXIT_DEFERRED = 3,
    EXIT_READ_ONLY = 4,
    EXIT_ATTENTION = 5,
};

static void prepare_streams(void)
{
    /* A socket would otherwise take the place of a closed stream, and be sent our output. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
            exit(EXIT_FAILURE);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* A snapshot that is too large then fails, and is cleaned up. */
    signal(SIGCHLD, SIG_DFL); /* If our parent ignored it, a hook's exit status would be lost. */
    setvbuf(stderr, NULL, _IOLBF, 0);
    setlocale(LC_CTYPE, "C.UTF-8");
}

static bool is_on(const struct defrag_options *options, const char *name)
{
    return strcmp(defrag_options_get(options, name), "true") == 0;
}

static enum defrag_code ask_for_password(struct defrag_options *options,
                                         enum defrag_command command, struct defrag_error *err)
{
    char password[1024] = "";

    if (!defrag_options_need_password(options) || !isatty(STDIN_FILENO) ||
        (command == DEFRAG_STATUS && defrag_options_select_fleet(options)))
        return DEFRAG_OK;
    /* Unlike getpass(), this can be interrupted, and restores the terminal if it is. */
    if (EVP_read_pw_string(password, sizeof(password) - 1, "Password: ", 0) != 0)
        return bad_usage(err, "", "no password was entered");

    enum defrag_code code = defrag_options_set(options, "password", password, err);
    explicit_bzero(password, sizeof(password));
    return code;
}

/* Returns the first error that stdout has had, or 0. */
static int flush_stdout(void)
{
    static int error;

    if ((fflush(stdout) != 0 || ferror(stdout)) && !error)
        error = errno ? errno : EIO;
    return error;
}

static bool wants_table(const struct defrag_options *options)
{
    return strcmp(defrag_options_get(options, "output"), "table") == 0;
}

static enum defrag_format format_of(const struct defrag_options *options)
{
    return strcmp(defrag_options_get(options, "output"), "json") == 0 ? DEFRAG_JSON : DEFRAG_YAML;
}

/* Frees the document. Returns false if there is none. */
static bool print_document(char *document)
{
    if (!document)
        return false;
    printf("%s%s", document, *document && document[strlen(document) - 1] == '\n' ? "" : "\n");
    free(document);
    return true;
}

/* The verdict under a table of findings goes to stdout even if it is bad news. Errors go to
 * stderr. */
static void print_conclusion(const struct defrag_error *result, bool as_table, bool has_findings,
                             bool attention)
{
    bool bad_news = result->code == DEFRAG_EDEFERRED || result->code == DEFRAG_ENOSPACE;

    if ((has_findings && bad_news) || (as_table && result->code == DEFRAG_OK)) {
        show_conclusion(stdout, result, attention);
    } else if (result->code != DEFRAG_OK) {
        flush_stdout();
        show_conclusion(stderr, result, false);
    }
}

/* This and the next return whether the result calls for attention. */
static bool print_report(const struct defrag_report *report, enum defrag_command command,
                         const struct defrag_options *options, struct defrag_error *result)
{
    bool as_table = wants_table(options);
    bool has_findings = as_table && show_tables(stdout, report, command) && command != DEFRAG_RUN;
    bool printed = as_table || print_document(defrag_report_render(report, format_of(options)));
    int64_t attention = 0;

    defrag_report_number(&attention, report, DEFRAG_SUMMARY, 0, "attention");
    print_conclusion(result, as_table, has_findings, command == DEFRAG_STATUS && attention);
    if (!printed)
        result->code = DEFRAG_ENOMEM;
    return attention;
}

static bool print_fleet(const struct defrag_fleet *fleet, const struct defrag_options *options,
                        struct defrag_error *result)
{
    const struct defrag_cluster *worst = defrag_fleet_cluster(fleet, 0);
    bool as_table = wants_table(options);
    bool printed = as_table || print_document(defrag_fleet_render(fleet, format_of(options)));

    if (as_table && worst)
        show_fleet(stdout, fleet);
    print_conclusion(result, as_table, as_table && worst, !worst || worst->near_quota);
    if (!printed)
        result->code = DEFRAG_ENOMEM;
    return worst && worst->near_quota;
}

static int exit_status(enum defrag_code code, bool attention)
{
    switch (code) {
    case DEFRAG_OK:
        return attention ? EXIT_ATTENTION : EXIT_SUCCESS;
    case DEFRAG_EINVAL:
        return EXIT_BAD_INPUT;
    case DEFRAG_EDEFERRED:
        return EXIT_DEFERRED;
    case DEFRAG_ENOSPACE:
        return EXIT_READ_ONLY;
    default:
        return EXIT_FAILURE;
    }
}

/* Each connection to the API server has a 10 MiB buffer, of which little is ever used. Once one has
 * been freed, glibc would take the next from the heap, where the used pages add up. A fixed
 * threshold keeps each in a mapping of its own. */
static enum defrag_code serve(enum defrag_command command, struct defrag_options *options,
                              struct defrag_error *err)
{
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    return command == DEFRAG_RUN ? defrag_watch(options, err) : defrag_reconcile(options, err);
}

static int carry_out(enum defrag_command command, struct defrag_options *options,
                     struct defrag_cancel *cancel)
{
    struct defrag_report *report = NULL;
    struct defrag_error result = { 0 };
    struct defrag_fleet *fleet = NULL;
    struct progress progress;
    bool attention = false;

    progress_start(&progress, is_on(options, "quiet"));
    defrag_options_observe(options, progress_show, &progress);
    defrag_options_cancel_by(options, cancel);
    handle_signals(cancel);
    if (command == DEFRAG_STATUS && defrag_options_select_fleet(options))
        result.code = defrag_fleet_status(&fleet, options, &result);
    else if (command == DEFRAG_RECONCILE ||
             (command == DEFRAG_RUN && defrag_options_select_watch(options)))
        result.code = serve(command, options, &result);
    else
        result.code = command == DEFRAG_STATUS ? defrag_status(&report, options, &result)
                      : command == DEFRAG_PLAN ? defrag_plan(&report, options, &result)
                      : command == DEFRAG_RUN  ? defrag_run(&report, options, &result)
                                               : defrag_hold(&report, options, &result);
    progress_clear(&progress);
    if (report)
        attention = print_report(report, command, options, &result);
    else if (fleet)
        attention = print_fleet(fleet, options, &result);
    else if (result.code != DEFRAG_OK)
        show_conclusion(stderr, &result, false);
    attention = attention && is_on(options, "detailed-exitcode");
    defrag_report_free(report);
    defrag_fleet_free(fleet);
    return signal_exit_status() ? signal_exit_status() : exit_status(result.code, attention);
}

int main(int argc, char **argv)
{
    struct defrag_options *options = defrag_options_new();
    static struct defrag_cancel *cancel; /* Never freed, as a signal may still come. */
    struct defrag_error err = { DEFRAG_ENOMEM, "out of memory", "" };
    enum defrag_command command = 0;
    int status = EXIT_SUCCESS;

    prepare_streams();
    cancel = defrag_cancel_new();
    if (!options || !cancel || parse_arguments(&command, options, argc, argv, &err) != DEFRAG_OK ||
        (command && ask_for_password(options, command, &err) != DEFRAG_OK)) {
        show_conclusion(stderr, &err, false);
        status = exit_status(err.code, false);
    } else if (command) {
        status = carry_out(command, options, cancel);
    }
    defrag_options_free(options);
    if (flush_stdout()) {
        fprintf(stderr, "Error: cannot write the result to stdout: %s\n", strerror(flush_stdout()));
        status = status == EXIT_SUCCESS || status == EXIT_ATTENTION ? EXIT_FAILURE : status;
    }
    return status;
}
