/* How the workers are shared, and when a query is given up. */
#include <event2/thread.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "query/query_deadline.h"
#include "serve/workers.h"
#include "unit.h"

struct stage {
    sem_t began, may_end;
    _Atomic unsigned runs[2]; /* by uid */
    unsigned finished;
};

struct held_job {
    struct job job;
    struct stage *stage;
};

static void run_held(struct job *job)
{
    struct stage *stage = ((struct held_job *)job)->stage;

    stage->runs[job->uid]++;
    sem_post(&stage->began);
    sem_wait(&stage->may_end);
}

static void finish_held(struct job *job)
{
    ((struct held_job *)job)->stage->finished++;
}

static void a_user_who_floods_leaves_a_worker_and_room_for_others(void **state)
{
    enum {
        MAY_WAIT = 128,
        MAY_RUN = 3
    };
    evthread_use_pthreads();
    struct event_base *loop = event_base_new();
    struct workers *workers = workers_create(loop, (struct workers_options){"test", MAY_RUN + 1});
    struct held_job jobs[MAY_WAIT + 1];
    struct stage stage = {0};

    sem_init(&stage.began, 0, 0);
    sem_init(&stage.may_end, 0, 0);
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        jobs[i] = (struct held_job){{run_held, finish_held, 0}, &stage};
    for (size_t i = 0; i < MAY_WAIT; i++)
        assert_ok(workers_submit(workers, &jobs[i].job));
    assert_error(workers_submit(workers, &jobs[MAY_WAIT].job), ERROR_LIMIT, "128 queries");

    workers_start(workers);
    for (int i = 0; i < MAY_RUN; i++)
        sem_wait(&stage.began);
    jobs[MAY_WAIT].job.uid = 1;
    assert_ok(workers_submit(workers, &jobs[MAY_WAIT].job));
    sem_wait(&stage.began);
    assert_int_equal(stage.runs[0], MAY_RUN);
    assert_int_equal(stage.runs[1], 1);

    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        sem_post(&stage.may_end);
    workers_destroy(workers);
    assert_int_equal(stage.finished, COUNT_OF(jobs));
    event_base_free(loop);
}

static void a_query_ends_with_its_client_but_not_with_its_requests(void **state)
{
    int ends[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    struct query_deadline deadline = {.client_fd = ends[0], .hang_ups = POLLHUP};
    shutdown(ends[1], SHUT_WR);
    assert_ok(query_deadline_check(&deadline));
    close(ends[1]);
    assert_error(query_deadline_check(&deadline), ERROR_LIMIT, "gone");
    close(ends[0]);
}

static void a_query_ends_at_its_timeout_and_at_a_stop(void **state)
{
    _Atomic int64_t stop_ns = 0;
    struct query_deadline deadline = {MS_PER_HOUR, clock_monotonic_ns(), .stop_ns = &stop_ns};

    assert_ok(query_deadline_check(&deadline));
    stop_ns = deadline.since_ns - 1;
    assert_error(query_deadline_check(&deadline), ERROR_LIMIT, "reloading");
    deadline = (struct query_deadline){1, clock_monotonic_ns() - NS_PER_S};
    assert_error(query_deadline_check(&deadline), ERROR_LIMIT, "query-timeout");
}

GROUP(workers, TEST(a_query_ends_at_its_timeout_and_at_a_stop),
      TEST(a_user_who_floods_leaves_a_worker_and_room_for_others),
      TEST(a_query_ends_with_its_client_but_not_with_its_requests))
