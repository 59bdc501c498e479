/* Starts threads that block every signal, so that signals keep going to the program's own. */
#include "util/thread.h"

#include <signal.h>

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
