/* Work that hangs is left behind, and its argument is discarded exactly once. */
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/thread.h"
#include "base/timed_call.h"
#include "unit.h"

#define DEADLINE_NS (20 * NS_PER_MS)
#define LONG_DEADLINE_NS (200 * NS_PER_MS)
#define PATIENCE_NS (30 * NS_PER_S)

struct job {
    int hang_fd;
    sem_t discarded;
    atomic_int runs;
};

static void job_init(struct job *job, bool hangs)
{
    *job = (struct job){.hang_fd = hangs ? eventfd(0, 0) : -1};
    sem_init(&job->discarded, 0, 0);
}

static void run(void *argument)
{
    struct job *job = argument;
    eventfd_read(job->hang_fd, &(eventfd_t){0});
    file_close_at(&job->hang_fd);
    job->runs++;
}

static void discard(void *argument)
{
    sem_post(&((struct job *)argument)->discarded);
}

static bool is_discarded(struct job *job, int64_t within_ns)
{
    int64_t deadline_ns = clock_monotonic_ns() + within_ns;
    struct timespec deadline = {deadline_ns / NS_PER_S, deadline_ns % NS_PER_S};
    return sem_clockwait(&job->discarded, CLOCK_MONOTONIC, &deadline) == 0;
}

/* On a busy machine even a quick job can be late, so this asks only whether it was let run. */
static bool is_attempted(struct timed_calls *timed_calls, uint64_t resource)
{
    struct job job;
    job_init(&job, false);
    if (!timed_calls_run(timed_calls, resource, run, discard, &job))
        assert_true(is_discarded(&job, PATIENCE_NS));
    return job.runs == 1;
}

static void work_in_time_stays_the_callers(void **state)
{
    struct timed_calls *timed_calls = timed_calls_create(PATIENCE_NS);
    for (int i = 0; i < 100; i++) {
        struct job job;
        job_init(&job, false);
        assert_true(timed_calls_run(timed_calls, 1, run, discard, &job));
        assert_int_equal(job.runs, 1);
        assert_false(is_discarded(&job, 0));
    }
    timed_calls_destroy(timed_calls);
}

static void a_hang_stalls_only_its_resource_and_only_for_a_while(void **state)
{
    struct timed_calls *timed_calls = timed_calls_create(DEADLINE_NS);
    struct job hung;

    job_init(&hung, true);
    assert_false(timed_calls_run(timed_calls, 1, run, discard, &hung));
    assert_false(is_attempted(timed_calls, 1));
    assert_true(is_attempted(timed_calls, 2));
    assert_false(is_discarded(&hung, 0));

    eventfd_write(hung.hang_fd, 1);
    assert_true(is_discarded(&hung, PATIENCE_NS));
    for (int64_t start_ns = clock_monotonic_ns(); !is_attempted(timed_calls, 1);) {
        assert_false(is_discarded(&hung, DEADLINE_NS));
        assert_true(clock_monotonic_ns() - start_ns < PATIENCE_NS);
    }
    timed_calls_destroy(timed_calls);
}

/* Returns how long the resource is refused after a hang has ended. */
static int64_t rest_after_a_hang(struct timed_calls *timed_calls)
{
    struct job hung;

    job_init(&hung, true);
    assert_false(timed_calls_run(timed_calls, 1, run, discard, &hung));

    int64_t ended_ns = clock_monotonic_ns();
    eventfd_write(hung.hang_fd, 1);
    assert_true(is_discarded(&hung, PATIENCE_NS));
    while (!is_attempted(timed_calls, 1))
        nanosleep(&(struct timespec){0, NS_PER_MS}, NULL);
    return clock_monotonic_ns() - ended_ns;
}

static void a_resource_rests_only_if_it_is_late_again(void **state)
{
    struct timed_calls *timed_calls = timed_calls_create(LONG_DEADLINE_NS);

    assert_true(rest_after_a_hang(timed_calls) < 5 * LONG_DEADLINE_NS);
    assert_true(rest_after_a_hang(timed_calls) >= 5 * LONG_DEADLINE_NS);
    timed_calls_destroy(timed_calls);
}

static void a_hang_may_outlast_its_owner(void **state)
{
    struct timed_calls *timed_calls = timed_calls_create(DEADLINE_NS);
    struct job hung;

    job_init(&hung, true);
    assert_false(timed_calls_run(timed_calls, 1, run, discard, &hung));
    timed_calls_destroy(timed_calls);
    eventfd_write(hung.hang_fd, 1);
    assert_true(is_discarded(&hung, PATIENCE_NS));
    assert_int_equal(hung.runs, 1);
}

static void a_late_result_goes_to_its_ticket_alone(void **state)
{
    struct timed_calls *timed_calls = timed_calls_create(DEADLINE_NS);
    uint64_t ticket = 0, other_ticket = 0;
    struct job late, again;
    void *result;

    job_init(&late, true);
    assert_null(timed_calls_run_keeping(timed_calls, 1, run, discard, &late, &ticket));
    job_init(&again, false);
    assert_null(timed_calls_run_keeping(timed_calls, 1, run, discard, &again, &other_ticket));
    assert_null(timed_calls_run_keeping(timed_calls, 1, run, discard, &again, &ticket));

    eventfd_write(late.hang_fd, 1);
    while (!(result = timed_calls_run_keeping(timed_calls, 1, run, discard, &again, &ticket)))
        sched_yield();
    assert_ptr_equal(result, &late);
    assert_int_equal(again.runs, 0);
    assert_true(is_attempted(timed_calls, 1));
    timed_calls_destroy(timed_calls);
    assert_false(is_discarded(&late, 0));
}

static void a_late_result_that_nobody_takes_is_discarded(void **state)
{
    struct timed_calls *timed_calls = timed_calls_create(DEADLINE_NS);
    struct job late;

    job_init(&late, true);
    assert_null(timed_calls_run_keeping(timed_calls, 1, run, discard, &late, &(uint64_t){0}));
    eventfd_write(late.hang_fd, 1);
    while (!is_discarded(&late, DEADLINE_NS))
        is_attempted(timed_calls, 2);
    timed_calls_destroy(timed_calls);
    assert_false(is_discarded(&late, 0));
}

static void stop_the_process(void *unused)
{
    raise(SIGSTOP);
    for (int64_t until_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + DEADLINE_NS / 10;
         clock_read_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns;)
        continue;
}

static void time_in_which_the_process_was_stopped_is_no_hang(void **state)
{
    int status;
    pid_t child = fork();

    if (child == 0)
        _exit(!timed_calls_run(timed_calls_create(LONG_DEADLINE_NS), 1, stop_the_process, free,
                               NULL));
    assert_true(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    nanosleep(&(struct timespec){0, 2 * LONG_DEADLINE_NS}, NULL);
    kill(child, SIGCONT);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void *post_after_two_deadlines(void *semaphore)
{
    nanosleep(&(struct timespec){0, 2 * LONG_DEADLINE_NS}, NULL);
    sem_post(semaphore);
    return NULL;
}

static void wait_for_post(void *semaphore)
{
    sem_wait(semaphore);
}

static void a_wait_for_another_of_our_threads_is_no_hang(void **state)
{
    struct timed_calls *timed_calls = timed_calls_create(LONG_DEADLINE_NS);
    sem_t *semaphore = memory_new(sem_t);

    sem_init(semaphore, 0, 0);
    pthread_t poster = thread_start("poster", post_after_two_deadlines, semaphore);
    assert_true(timed_calls_run(timed_calls, 1, wait_for_post, memory_free, semaphore));
    pthread_join(poster, NULL);
    memory_free(semaphore);
    timed_calls_destroy(timed_calls);
}

GROUP(timed_call, TEST(a_wait_for_another_of_our_threads_is_no_hang),
      TEST(time_in_which_the_process_was_stopped_is_no_hang), TEST(work_in_time_stays_the_callers),
      TEST(a_hang_stalls_only_its_resource_and_only_for_a_while),
      TEST(a_resource_rests_only_if_it_is_late_again), TEST(a_hang_may_outlast_its_owner),
      TEST(a_late_result_goes_to_its_ticket_alone),
      TEST(a_late_result_that_nobody_takes_is_discarded))
