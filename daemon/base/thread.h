/* Named threads and scope-bound locks. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Starts a thread with all signals blocked: they belong to the event loop. It can fail at any time:
 * a machine that has run out of tasks is one that somebody will want a profile of. */
bool thread_try_start(const char *name, void *(*run)(void *), void *argument, pthread_t *thread);

/* For start-up only. Aborts on failure. */
pthread_t thread_start(const char *name, void *(*run)(void *), void *argument);

static inline void thread_unlock_at(pthread_mutex_t **lock)
{
    pthread_mutex_unlock(*lock);
}

/* Holds the mutex to the end of the enclosing block. */
#define LOCK_SCOPE(mutex)                                                       \
    __attribute__((cleanup(thread_unlock_at), unused)) pthread_mutex_t *held_ = \
        (pthread_mutex_lock(mutex), (mutex))
