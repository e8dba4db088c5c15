#include "serve/workers.h"

#include <malloc.h>

#include "base/memory.h"
#include "base/thread.h"

enum {
    THREADS = 3,
    MAX_WAITING = 512
};

STAILQ_HEAD(job_queue, job);

struct workers {
    pthread_t threads[THREADS];
    struct event *on_done;

    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct job_queue waiting, done;
    size_t waiting_count;
    bool stopping;
};

static struct job *next_job(struct workers *workers)
{
    LOCK_SCOPE(&workers->lock);

    while (!workers->stopping && STAILQ_EMPTY(&workers->waiting))
        pthread_cond_wait(&workers->has_work, &workers->lock);
    if (workers->stopping)
        return NULL;

    struct job *job = STAILQ_FIRST(&workers->waiting);
    STAILQ_REMOVE_HEAD(&workers->waiting, link);
    workers->waiting_count--;
    return job;
}

static void *worker_main(void *self)
{
    struct workers *workers = self;

    for (struct job *job; (job = next_job(workers));) {
        job->run(job);
        pthread_mutex_lock(&workers->lock);
        STAILQ_INSERT_TAIL(&workers->done, job, link);
        pthread_mutex_unlock(&workers->lock);
        event_active(workers->on_done, 0, 0);
        malloc_trim(0); /* one large query must not set the daemon's size for good */
    }
    return NULL;
}

static void finish_jobs(evutil_socket_t unused, short what, void *self)
{
    struct workers *workers = self;
    struct job_queue done = STAILQ_HEAD_INITIALIZER(done);

    pthread_mutex_lock(&workers->lock);
    STAILQ_CONCAT(&done, &workers->done);
    pthread_mutex_unlock(&workers->lock);
    for (struct job *job = STAILQ_FIRST(&done), *next; job; job = next) {
        next = STAILQ_NEXT(job, link);
        job->finish(job);
    }
}

struct workers *workers_create(struct event_base *loop)
{
    struct workers *workers = memory_new(struct workers);

    *workers =
        (struct workers){.lock = PTHREAD_MUTEX_INITIALIZER, .has_work = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&workers->waiting);
    STAILQ_INIT(&workers->done);
    workers->on_done = event_new(loop, -1, 0, finish_jobs, workers);
    for (size_t i = 0; i < THREADS; i++)
        workers->threads[i] = thread_start("profd-query", worker_main, workers);
    return workers;
}

void workers_destroy(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->has_work);
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(workers->threads[i], NULL);

    STAILQ_CONCAT(&workers->done, &workers->waiting);
    finish_jobs(-1, 0, workers);
    event_free(workers->on_done);
    free(workers);
}

bool workers_submit(struct workers *workers, struct job *job)
{
    LOCK_SCOPE(&workers->lock);

    if (workers->stopping || workers->waiting_count == MAX_WAITING)
        return false;
    STAILQ_INSERT_TAIL(&workers->waiting, job, link);
    workers->waiting_count++;
    pthread_cond_signal(&workers->has_work);
    return true;
}
