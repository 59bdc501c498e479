#include "arguments.h"
#include "flags.h"
#include "progress.h"
#include "show.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <openssl/evp.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define ECHO_MS 500
#define LEAVE_WITHIN_SECONDS 3

enum {
    EXIT_BAD_INPUT = 2,
    EXIT_DEFERRED = 3,
    EXIT_READ_ONLY = 4,
    EXIT_ATTENTION = 5,
    EXIT_SIGNAL = 128
};

static struct defrag_cancel *cancel;
static volatile sig_atomic_t first_signal;

static void leave(int unused)
{
    (void)unused;
    _exit(EXIT_SIGNAL + first_signal);
}

/* A pipe that nobody reads must not keep us. Without stderr the result may still reach stdout. */
static void limit_time_to_leave(void)
{
    static bool limited;
    struct pollfd stream = { STDERR_FILENO, POLLOUT, 0 };
    int saved_errno = errno;

    if (limited)
        return;
    limited = true;
    if (poll(&stream, 1, 0) == 0)
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    signal(SIGALRM, leave);
    alarm(LEAVE_WITHIN_SECONDS);
    errno = saved_errno;
}

/* timeout(1) signals us and then our process group, and a terminal that closes can hang up twice.
 * Neither is somebody insisting. */
static void on_signal(int number, siginfo_t *info, void *unused)
{
    static int64_t first_at;
    struct timespec now;

    (void)unused;
    clock_gettime(CLOCK_MONOTONIC, &now);

    int64_t ms = now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
    if (!first_signal) {
        first_signal = number;
        first_at = ms;
    } else if (number == SIGHUP || (info->si_code == SI_USER && ms - first_at < ECHO_MS)) {
        return;
    } else {
        limit_time_to_leave();
    }
    defrag_cancel_request(cancel);
}

static void handle_signals(void)
{
    static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
    struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO };
    struct sigaction old;

    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < sizeof(numbers) / sizeof(numbers[0]); i++) {
        sigaction(numbers[i], NULL, &old);
        if (numbers[i] != SIGHUP || old.sa_handler != SIG_IGN) /* As under nohup. */
            sigaction(numbers[i], &action, NULL);
    }
}

static void prepare_streams(void)
{
    /* A socket would otherwise take the place of a closed stream, and be sent our output. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
            exit(EXIT_FAILURE);
    signal(SIGPIPE, SIG_IGN);
    setvbuf(stderr, NULL, _IOLBF, 0);
    setlocale(LC_CTYPE, "C.UTF-8");
}

static bool is_on(const struct defrag_options *options, const char *name)
{
    return strcmp(defrag_options_get(options, name), "true") == 0;
}

static enum defrag_code ask_for_password(struct defrag_options *options, struct defrag_error *err)
{
    char password[1024] = "";

    if (!defrag_options_need_password(options) || !isatty(STDIN_FILENO))
        return DEFRAG_OK;
    /* Unlike getpass(), this can be interrupted, and then puts the terminal right. */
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

static bool print_document(const struct defrag_report *report, enum defrag_format format)
{
    char *document = defrag_report_render(report, format);

    if (!document)
        return false;
    printf("%s%s", document, *document && document[strlen(document) - 1] == '\n' ? "" : "\n");
    free(document);
    return true;
}

/* What status and plan find is their result, however bad. Any other trouble goes to stderr. */
static bool print_report(const struct defrag_report *report, enum defrag_command command,
                         const char *format, const struct defrag_error *result)
{
    bool as_table = strcmp(format, "table") == 0;
    bool finding = as_table && show_tables(stdout, report, command) && command != DEFRAG_RUN &&
                   (result->code == DEFRAG_EDEFERRED || result->code == DEFRAG_ENOSPACE);
    bool printed =
        as_table || print_document(report, strcmp(format, "json") == 0 ? DEFRAG_JSON : DEFRAG_YAML);
    int64_t attention = 0;

    defrag_report_number(&attention, report, DEFRAG_SUMMARY, 0, "attention");
    if (finding || (as_table && result->code == DEFRAG_OK)) {
        show_conclusion(stdout, result, command == DEFRAG_STATUS && attention);
    } else if (result->code != DEFRAG_OK) {
        flush_stdout();
        show_conclusion(stderr, result, false);
    }
    return printed;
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

static int carry_out(enum defrag_command command, struct defrag_options *options)
{
    struct defrag_report *report = NULL;
    struct defrag_error result = { 0 };
    struct progress progress;
    int64_t attention = 0;

    progress_start(&progress, is_on(options, "quiet"));
    defrag_options_observe(options, progress_show, &progress);
    defrag_options_cancel_by(options, cancel);
    handle_signals();
    result.code = command == DEFRAG_STATUS ? defrag_status(&report, options, &result)
                  : command == DEFRAG_PLAN ? defrag_plan(&report, options, &result)
                  : command == DEFRAG_RUN  ? defrag_run(&report, options, &result)
                                           : defrag_reconcile(options, &result);
    progress_clear(&progress);
    if (report && !print_report(report, command, defrag_options_get(options, "output"), &result))
        result.code = DEFRAG_ENOMEM;
    if (!report && result.code != DEFRAG_OK)
        show_conclusion(stderr, &result, false);
    if (report && is_on(options, "detailed-exitcode"))
        defrag_report_number(&attention, report, DEFRAG_SUMMARY, 0, "attention");
    defrag_report_free(report);
    return first_signal ? EXIT_SIGNAL + first_signal : exit_status(result.code, attention);
}

int main(int argc, char **argv)
{
    struct defrag_options *options = defrag_options_new();
    struct defrag_error err = { DEFRAG_ENOMEM, "out of memory", "" };
    enum defrag_command command = 0;
    int status = EXIT_SUCCESS;

    prepare_streams();
    cancel = defrag_cancel_new();
    if (!options || !cancel || parse_arguments(&command, options, argc, argv, &err) != DEFRAG_OK ||
        (command && ask_for_password(options, &err) != DEFRAG_OK)) {
        show_conclusion(stderr, &err, false);
        status = exit_status(err.code, false);
    } else if (command) {
        status = carry_out(command, options);
    }
    defrag_options_free(options);
    if (flush_stdout()) {
        fprintf(stderr, "Error: cannot write the result to stdout: %s\n", strerror(flush_stdout()));
        status = status == EXIT_SUCCESS || status == EXIT_ATTENTION ? EXIT_FAILURE : status;
    }
    return status;
}
