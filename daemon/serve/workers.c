#include "serve/workers.h"

#include <malloc.h>

#include "base/array.h"
#include "base/thread.h"

enum {
    MAX_WAITING_PER_USER = 128,
    MAX_WAITING = 1024,
};

TAILQ_HEAD(job_queue, job);

struct workers {
    struct workers_options options;
    ARRAY(pthread_t) threads;
    struct event *on_done;
    bool is_closed;

    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct job_queue waiting, running, done;
    size_t waiting_count;
    bool is_started;
};

static size_t count_of_user(const struct job_queue *queue, uint32_t uid)
{
    const struct job *job;
    size_t count = 0;

    TAILQ_FOREACH(job, queue, link)
    count += job->uid == uid;
    return count;
}

/* The oldest of those whose users have the fewest running. */
static struct job *choose_job(const struct workers *workers)
{
    struct job *job, *chosen = NULL;
    size_t fewest = workers->options.threads - 1; /* one is left for other users */

    TAILQ_FOREACH(job, &workers->waiting, link)
    {
        size_t running = count_of_user(&workers->running, job->uid);

        if (running < fewest) {
            fewest = running;
            chosen = job;
        }
    }
    return chosen;
}

static struct job *begin_job(struct workers *workers)
{
    LOCK_SCOPE(&workers->lock);
    struct job *job = NULL;

    while (workers->is_started && !(job = choose_job(workers)))
        pthread_cond_wait(&workers->has_work, &workers->lock);
    if (job) {
        TAILQ_REMOVE(&workers->waiting, job, link);
        TAILQ_INSERT_TAIL(&workers->running, job, link);
        workers->waiting_count--;
    }
    return job;
}

static void end_job(struct workers *workers, struct job *job)
{
    LOCK_SCOPE(&workers->lock);

    TAILQ_REMOVE(&workers->running, job, link);
    TAILQ_INSERT_TAIL(&workers->done, job, link);
    if (workers->waiting_count)
        pthread_cond_signal(&workers->has_work);
}

static void *worker_main(void *self)
{
    struct workers *workers = self;

    for (struct job *job; (job = begin_job(workers));) {
        struct memory_account account;

        memory_account_enter(&account, workers->options.budget);
        job->run(job);
        memory_account_leave(&account);
        end_job(workers, job);
        event_active(workers->on_done, 0, 0);
        malloc_trim(0); /* one large query must not set the daemon's size for good */
        memory_account_close(&account);
    }
    return NULL;
}

static void finish_jobs(evutil_socket_t unused, short what, void *self)
{
    struct workers *workers = self;
    struct job_queue done = TAILQ_HEAD_INITIALIZER(done);

    pthread_mutex_lock(&workers->lock);
    TAILQ_CONCAT(&done, &workers->done, link);
    pthread_mutex_unlock(&workers->lock);
    for (struct job *job = TAILQ_FIRST(&done), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        job->finish(job);
    }
}

struct workers *workers_create(struct event_base *loop, struct workers_options options)
{
    struct workers *workers = memory_new(struct workers);

    *workers = (struct workers){.options = options,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .has_work = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&workers->waiting);
    TAILQ_INIT(&workers->running);
    TAILQ_INIT(&workers->done);
    workers->on_done = event_new(loop, -1, 0, finish_jobs, workers);
    return workers;
}

void workers_start(struct workers *workers)
{
    workers->is_started = true;
    while (workers->threads.count < workers->options.threads)
        array_push(&workers->threads, thread_start(workers->options.name, worker_main, workers));
}

void workers_stop(struct workers *workers)
{
    if (!workers->is_started)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->is_started = false;
    pthread_cond_broadcast(&workers->has_work);
    pthread_mutex_unlock(&workers->lock);
    array_each (thread, &workers->threads)
        pthread_join(*thread, NULL);
    array_deinit(&workers->threads);
}

void workers_destroy(struct workers *workers)
{
    workers_stop(workers);
    workers->is_closed = true;
    TAILQ_CONCAT(&workers->done, &workers->waiting, link);
    finish_jobs(-1, 0, workers);
    event_free(workers->on_done);
    memory_free(workers);
}

struct error *workers_submit(struct workers *workers, struct job *job)
{
    LOCK_SCOPE(&workers->lock);

    if (workers->is_closed)
        return error_create(ERROR_UNAVAILABLE, "profd is stopping");
    if (count_of_user(&workers->waiting, job->uid) == MAX_WAITING_PER_USER)
        return error_create(ERROR_LIMIT, "one user may have %d queries waiting at most (try again)",
                            MAX_WAITING_PER_USER);
    if (workers->waiting_count == MAX_WAITING)
        return error_create(ERROR_LIMIT, "profd has %d queries waiting (try again)", MAX_WAITING);
    TAILQ_INSERT_TAIL(&workers->waiting, job, link);
    workers->waiting_count++;
    pthread_cond_signal(&workers->has_work);
    return NULL;
}
