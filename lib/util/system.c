/* The machine's clocks and name, and threads that leave signals to the caller. */
#include "util/system.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

/* Reads the two clocks. */

int64_t dfg_clock_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t dfg_now(void)
{
    struct timespec now;

    /* time() reads a coarser clock, which can still show the second that has just ended. */
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec;
}

/* Reads this machine's name. */

struct dfg_host dfg_this_host(void)
{
    struct dfg_host host = { "" };

    gethostname(host.name, sizeof(host.name) - 1);
    return host;
}

/* Starts threads that block every signal, so that signals keep going to the program's own. */

bool dfg_start_thread(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    bool started = pthread_create(thread, NULL, run, context) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

bool dfg_start_detached(void *(*run)(void *), void *context)
{
    pthread_t thread;
    bool started = dfg_start_thread(&thread, run, context);

    if (started)
        pthread_detach(thread);
    return started;
}
