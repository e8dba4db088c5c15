#include "capture/threads/scan_loop.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "capture/perf/jitter.h"
#include "capture/threads/event_queue.h"

#define HANGS_AFTER_NS (10 * NS_PER_S)
/* Scans slow down to this before they leave any thread out. */
#define DRAWS_FROM_INTERVAL_NS (NS_PER_S / 3)
#define STOP_DEADLINE_NS (3 * NS_PER_S)

enum {
    INTERVAL_PER_COST = 100,
    COSTS_KEPT = 3,
    LEAST_READS = 8
};

struct scan_loop {
    struct thread_scanner *scanner;
    int64_t nominal_ns;
    struct event_queue *queue;
    pthread_t thread;
    _Atomic int64_t handling_ns; /* the CPU time that its events have taken the reader */

    pthread_mutex_t lock;
    pthread_cond_t told_to_stop;
    bool stopping;
    struct scan_loop_health health;
    int64_t started_ns; /* of the scan under way, or 0 */
    int64_t costs_ns[COSTS_KEPT];
};

struct pass {
    struct event_queue *queue;
    struct event opening;
    uint32_t own_tid;
    bool has_begun;
};

static void enqueue(void *self, const struct event *event)
{
    struct pass *pass = self;

    /* A scan could never see where its own thread waits. CPU samples tell the rest. */
    if (event->type == EVENT_THREAD && event->thread.seen.tid == pass->own_tid)
        return;
    if (!pass->has_begun)
        event_queue_put(pass->queue, &pass->opening);
    pass->has_begun = true;
    event_queue_put(pass->queue, event);
}

/* A scan that fails leaves no trace, or it would look like time in which nobody waited. */
static struct error *scan_threads(struct scan_loop *scan_loop, int64_t now_ns, int64_t interval_ns)
{
    struct pass pass = {scan_loop->queue,
                        {.type = EVENT_SCAN, .time_ns = now_ns, .interval_ns = interval_ns},
                        (uint32_t)gettid()};

    TRY(scan_loop->scanner->take(scan_loop->scanner, (struct event_sink){enqueue, &pass}));
    enqueue(&pass, &(struct event){.type = EVENT_SCAN_END, .time_ns = clock_monotonic_ns()});
    return NULL;
}

static void set_allowed_reads(struct scan_loop *scan_loop, int64_t cost_ns)
{
    struct thread_scanner *scanner = scan_loop->scanner;
    int64_t budget_ns = MAX(scan_loop->nominal_ns, DRAWS_FROM_INTERVAL_NS) / INTERVAL_PER_COST;
    int64_t most = scanner->most_reads, affordable = most * budget_ns / MAX(cost_ns, 1);

    if (cost_ns > budget_ns && most)
        scanner->allowed_reads =
            (uint32_t)MAX(MIN(affordable, (int64_t)(scanner->allowed_reads ?: most)), LEAST_READS);
    else if (!most)
        scanner->allowed_reads = 0;
    else if (scanner->allowed_reads && scanner->allowed_reads < 2 * most)
        scanner->allowed_reads += scanner->allowed_reads / 4;
}

/* By the median of the last three, so that one costly scan, such as the first, changes nothing. */
static void set_pace(struct scan_loop *scan_loop)
{
    struct scan_loop_health *health = &scan_loop->health;
    uint64_t cpu_ns = (uint64_t)(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + scan_loop->handling_ns);
    int64_t *costs = scan_loop->costs_ns;
    const struct thread_scanner *scanner = scan_loop->scanner;

    int64_t cost_ns = (int64_t)(cpu_ns - health->cpu_ns);
    costs[health->scans++ % COSTS_KEPT] = cost_ns;
    health->cpu_ns = cpu_ns;
    if (health->scans > 1)
        set_allowed_reads(scan_loop, cost_ns);
    /* Scans that read every thread say nothing of the cost of those that draw far fewer. */
    if (scanner->allowed_reads && !health->allowed_reads &&
        scanner->most_reads > 4 * scanner->allowed_reads)
        memset(costs, 0, sizeof scan_loop->costs_ns);

    int64_t median_ns = MAX(MIN(costs[0], costs[1]), MIN(MAX(costs[0], costs[1]), costs[2]));
    health->interval_ns = MAX(scan_loop->nominal_ns, median_ns * INTERVAL_PER_COST);
    health->allowed_reads = scanner->allowed_reads;
    health->backed_off = health->interval_ns > scan_loop->nominal_ns;
}

static void *scan_loop_main(void *self)
{
    struct scan_loop *scan_loop = self;
    LOCK_SCOPE(&scan_loop->lock);

    while (!scan_loop->stopping) {
        int64_t started_ns = scan_loop->started_ns = clock_monotonic_ns();
        int64_t interval_ns = scan_loop->health.interval_ns;

        pthread_mutex_unlock(&scan_loop->lock);
        struct error *error = scan_threads(scan_loop, started_ns, interval_ns);
        pthread_mutex_lock(&scan_loop->lock);
        snprintf(scan_loop->health.problem, sizeof scan_loop->health.problem, "%s",
                 error ? error->message : "");
        error_destroy(error);
        scan_loop->started_ns = 0;
        scan_loop->health.kernel_memory_bytes = scan_loop->scanner->kernel_memory_bytes;
        set_pace(scan_loop);

        int64_t due_ns = started_ns + jitter_around(scan_loop->health.interval_ns,
                                                    scan_loop->health.interval_ns / 2);
        while (!scan_loop->stopping &&
               clock_wait_until(&scan_loop->told_to_stop, &scan_loop->lock, due_ns))
            continue;
    }
    return NULL;
}

struct scan_loop *scan_loop_start(struct thread_scanner *scanner, unsigned frequency_hz,
                                  int wake_fd)
{
    struct scan_loop *scan_loop = memory_new(struct scan_loop);

    *scan_loop = (struct scan_loop){
        .scanner = scanner,
        .nominal_ns = NS_PER_S / frequency_hz,
        .queue = event_queue_create(wake_fd),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .told_to_stop = PTHREAD_COND_INITIALIZER,
        .health = {.capture = scanner->name, .interval_ns = NS_PER_S / frequency_hz},
    };
    scan_loop->thread = thread_start("profd-waits", scan_loop_main, scan_loop);
    return scan_loop;
}

bool scan_loop_stop(struct scan_loop *scan_loop)
{
    int64_t deadline_ns = clock_monotonic_ns() + STOP_DEADLINE_NS;

    pthread_mutex_lock(&scan_loop->lock);
    scan_loop->stopping = true;
    pthread_cond_signal(&scan_loop->told_to_stop);
    pthread_mutex_unlock(&scan_loop->lock);
    event_queue_close(scan_loop->queue);
    if (pthread_clockjoin_np(scan_loop->thread, NULL, CLOCK_MONOTONIC,
                             &(struct timespec){deadline_ns / NS_PER_S, deadline_ns % NS_PER_S}) !=
        0)
        return false;

    scan_loop->scanner->destroy(scan_loop->scanner);
    event_queue_destroy(scan_loop->queue);
    memory_free(scan_loop);
    return true;
}

void scan_loop_deliver(struct scan_loop *scan_loop, int64_t until_ns, struct event_sink sink)
{
    if (event_queue_next_ns(scan_loop->queue) > until_ns)
        return;

    int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    event_queue_deliver(scan_loop->queue, until_ns, sink);
    scan_loop->handling_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
}

void scan_loop_look_again(struct scan_loop *scan_loop)
{
    scan_loop->scanner->must_scan_all = true;
}

struct scan_loop_health scan_loop_health(struct scan_loop *scan_loop)
{
    LOCK_SCOPE(&scan_loop->lock);
    struct scan_loop_health health = scan_loop->health;

    health.hangs =
        scan_loop->started_ns && clock_monotonic_ns() - scan_loop->started_ns > HANGS_AFTER_NS;
    return health;
}
