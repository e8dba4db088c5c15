#include "base/timed_call.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/proc_stat.h"
#include "base/thread.h"

enum {
    MAX_OVERDUE = 32,
    /* A resource that is late again rests for this many deadlines, so that one which is always a
     * little too slow cannot take up all of the caller's time. One slow read says little. */
    REST_DEADLINES = 5,
    REMEMBERED_DEADLINES = 2 * REST_DEADLINES,
    STEPS_PER_DEADLINE = 8,
    MAX_STEPS = 8 * STEPS_PER_DEADLINE,
};

struct runner {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    clockid_t cpu_clock;
    pid_t tid;           /* 0 until the thread has first run */
    void (*run)(void *); /* set while there is work */
    void (*discard)(void *);
    void *argument;
    uint64_t resource;
    uint64_t ticket;     /* set while a late result is kept for the caller */
    bool abandoned;      /* take no more work */
    int64_t finished_ns; /* when the thread ended */
    int64_t rest_ns;     /* its resource's, from then */
    int owners;          /* the thread, and its caller */
};

struct timed_calls {
    int64_t deadline_ns;
    uint64_t last_ticket;
    struct runner *ready;
    ARRAY(struct runner *) overdue;
};

/* Called with the lock held, which it releases. */
static void runner_release(struct runner *runner)
{
    bool last = --runner->owners == 0;

    pthread_mutex_unlock(&runner->lock);
    if (!last)
        return;
    if (runner->ticket)
        runner->discard(runner->argument);
    memory_free(runner);
}

/* Called with the lock held. The other side would wake only to wait for that. */
static void runner_signal(struct runner *runner)
{
    pthread_mutex_unlock(&runner->lock);
    pthread_cond_signal(&runner->changed);
    pthread_mutex_lock(&runner->lock);
}

static void *runner_main(void *self)
{
    struct runner *runner = self;
    bool unclaimed = false;

    pthread_mutex_lock(&runner->lock);
    runner->tid = gettid();
    while (runner->run || !runner->abandoned) {
        if (!runner->run) {
            pthread_cond_wait(&runner->changed, &runner->lock);
            continue;
        }
        pthread_mutex_unlock(&runner->lock);
        runner->run(runner->argument);
        pthread_mutex_lock(&runner->lock);
        runner->run = NULL;
        unclaimed = runner->abandoned && !runner->ticket;
        runner_signal(runner);
    }
    if (unclaimed) {
        pthread_mutex_unlock(&runner->lock);
        runner->discard(runner->argument);
        pthread_mutex_lock(&runner->lock);
    }
    runner->finished_ns = clock_monotonic_ns();
    runner_release(runner);
    return NULL;
}

/* NULL if no thread is to be had. */
static struct runner *runner_start(void)
{
    AUTO_FREE struct runner *runner = memory_new(struct runner);
    pthread_t thread;

    *runner = (struct runner){
        .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER, .owners = 2};
    if (!thread_try_start("profd-timed", runner_main, runner, &thread))
        return NULL;
    pthread_getcpuclockid(thread, &runner->cpu_clock);
    pthread_detach(thread);
    return TAKE(runner);
}

static void runner_dismiss(struct runner *runner)
{
    pthread_mutex_lock(&runner->lock);
    runner->abandoned = true;
    pthread_cond_signal(&runner->changed);
    runner_release(runner);
}

static bool runner_ended_before(struct runner *runner, int64_t time_ns)
{
    LOCK_SCOPE(&runner->lock);
    return runner->finished_ns && runner->finished_ns <= time_ns;
}

/* Its futexes are the daemon's own locks. A query holds malloc's while it trims the heap. */
static bool runner_is_blocked_outside(const struct runner *runner)
{
    AUTO_FREE char *stat_path = memory_format("/proc/self/task/%d/stat", runner->tid);
    AUTO_FREE char *call_path = memory_format("/proc/self/task/%d/syscall", runner->tid);
    AUTO_FREE char *call = file_read_text(call_path, KIB);
    struct proc_stat stat;

    if (!runner->tid || (call && strtol(call, NULL, 10) == SYS_futex))
        return false;
    return !proc_stat_read(AT_FDCWD, stat_path, &stat) || stat.state != 'R';
}

/* Called with the lock held. Only time in which the work ran or was blocked counts towards the
 * deadline. A daemon that was stopped, got no CPU or was in its own way has learnt nothing about
 * the resource. */
static void runner_await(struct runner *runner, int64_t deadline_ns)
{
    int64_t step_ns = deadline_ns / STEPS_PER_DEADLINE, spent_ns = 0, cpu_ns = INT64_MAX;

    for (int step = 0; step < MAX_STEPS && spent_ns < deadline_ns; step++) {
        int64_t until_ns = clock_monotonic_ns() + step_ns, cpu_before_ns = cpu_ns;

        while (runner->run && clock_wait_until(&runner->changed, &runner->lock, until_ns))
            continue;
        if (!runner->run)
            return;
        cpu_ns = clock_read_ns(runner->cpu_clock);
        spent_ns += runner_is_blocked_outside(runner) ? step_ns : MAX(cpu_ns - cpu_before_ns, 0);
    }
}

struct timed_calls *timed_calls_create(int64_t deadline_ns)
{
    struct timed_calls *timed_calls = memory_new(struct timed_calls);

    timed_calls->deadline_ns = deadline_ns;
    timed_calls->ready = runner_start();
    return timed_calls;
}

void timed_calls_destroy(struct timed_calls *timed_calls)
{
    if (timed_calls->ready)
        runner_dismiss(timed_calls->ready);
    array_each (runner, &timed_calls->overdue)
        runner_dismiss(*runner);
    array_deinit(&timed_calls->overdue);
    memory_free(timed_calls);
}

static void forget_old(struct timed_calls *timed_calls)
{
    size_t kept = 0;

    array_each (runner, &timed_calls->overdue) {
        if (runner_ended_before(*runner, clock_monotonic_ns() -
                                             REMEMBERED_DEADLINES * timed_calls->deadline_ns))
            runner_dismiss(*runner);
        else
            timed_calls->overdue.at[kept++] = *runner;
    }
    timed_calls->overdue.count = kept;
}

static bool is_stalled(const struct timed_calls *timed_calls, uint64_t resource)
{
    size_t stalled = 0;

    array_each (runner, &timed_calls->overdue) {
        if (!runner_ended_before(*runner, clock_monotonic_ns() - (*runner)->rest_ns) &&
            ((*runner)->resource == resource || ++stalled == MAX_OVERDUE))
            return true;
    }
    return false;
}

static bool has_been_late(const struct timed_calls *timed_calls, uint64_t resource)
{
    array_each (runner, &timed_calls->overdue) {
        if ((*runner)->resource == resource)
            return true;
    }
    return false;
}

static bool run_or_abandon(struct timed_calls *timed_calls, uint64_t resource, void (*run)(void *),
                           void (*discard)(void *), void *argument, uint64_t *ticket)
{
    forget_old(timed_calls);
    if (!timed_calls->ready)
        timed_calls->ready = runner_start();
    if (!timed_calls->ready || is_stalled(timed_calls, resource)) {
        discard(argument);
        return false;
    }

    struct runner *runner = timed_calls->ready;
    LOCK_SCOPE(&runner->lock);

    runner->run = run;
    runner->discard = discard;
    runner->argument = argument;
    runner->resource = resource;
    runner_signal(runner);
    runner_await(runner, timed_calls->deadline_ns);
    if (!runner->run)
        return true;

    runner->abandoned = true;
    if (has_been_late(timed_calls, resource))
        runner->rest_ns = REST_DEADLINES * timed_calls->deadline_ns;
    if (ticket)
        runner->ticket = *ticket = ++timed_calls->last_ticket;
    array_push(&timed_calls->overdue, TAKE(timed_calls->ready));
    return false;
}

bool timed_calls_run(struct timed_calls *timed_calls, uint64_t resource, void (*run)(void *),
                     void (*discard)(void *), void *argument)
{
    return run_or_abandon(timed_calls, resource, run, discard, argument, NULL);
}

/* NULL if it is for another ticket, or has not ended. */
static void *runner_take_result(struct runner *runner, uint64_t ticket)
{
    LOCK_SCOPE(&runner->lock);

    if (!ticket || runner->ticket != ticket || !runner->finished_ns)
        return NULL;
    runner->ticket = 0;
    return runner->argument;
}

void *timed_calls_run_keeping(struct timed_calls *timed_calls, uint64_t resource,
                              void (*run)(void *), void (*discard)(void *), void *argument,
                              uint64_t *ticket)
{
    array_each (runner, &timed_calls->overdue) {
        void *late = runner_take_result(*runner, *ticket);

        /* The time was not wasted, so the resource needs no rest. */
        if (late) {
            runner_dismiss(*runner);
            *runner = timed_calls->overdue.at[--timed_calls->overdue.count];
            discard(argument);
            return late;
        }
    }
    return run_or_abandon(timed_calls, resource, run, discard, argument, ticket) ? argument : NULL;
}
