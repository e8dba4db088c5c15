#include "base/thread.h"

#include <signal.h>
#include <stdlib.h>

#include "base/log.h"

bool thread_try_start(const char *name, void *(*run)(void *), void *argument, pthread_t *thread)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_setname_np(*thread, name);
    return started;
}

pthread_t thread_start(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;

    if (!thread_try_start(name, run, argument, &thread)) {
        log_error("cannot start thread %s (raise the limit on tasks)", name);
        abort();
    }
    return thread;
}
