/* Turns signals into requests to cancel. */
#include "signals.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#define DUPLICATE_WITHIN_MS 500
#define LEAVE_WITHIN_SECONDS 3

static struct defrag_cancel *cancel;
static volatile sig_atomic_t first_signal;

int signal_exit_status(void)
{
    return first_signal ? 128 + first_signal : 0;
}

static void leave(int unused)
{
    (void)unused;
    _exit(signal_exit_status());
}

/* After the second signal we exit even if a pipe is full. A blocked stderr is dropped at once, so
 * that the result can still reach stdout. */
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
 * Neither counts as a second request to stop. */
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
    } else if (number == SIGHUP ||
               (info->si_code == SI_USER && ms - first_at < DUPLICATE_WITHIN_MS)) {
        return;
    } else {
        limit_time_to_leave();
    }
    defrag_cancel_request(cancel);
}

void handle_signals(struct defrag_cancel *handle)
{
    static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
    struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO };
    struct sigaction old;

    cancel = handle;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < sizeof(numbers) / sizeof(numbers[0]); i++) {
        sigaction(numbers[i], NULL, &old);
        if (numbers[i] != SIGHUP || old.sa_handler != SIG_IGN) /* As under nohup. */
            sigaction(numbers[i], &action, NULL);
    }
}
