#include "capture/passes.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "capture/event_queue.h"
#include "capture/jitter.h"

#define HANGS_AFTER_NS (10 * NS_PER_S)
#define STOP_DEADLINE_NS (3 * NS_PER_S)

enum {
    INTERVAL_PER_COST = 100,
    COSTS_KEPT = 3
};

struct passes {
    struct census *census;
    int64_t nominal_ns;
    struct event_queue *queue;
    pthread_t thread;
    _Atomic int64_t handling_ns; /* the CPU time that its events have taken the reader */

    pthread_mutex_t lock;
    pthread_cond_t told_to_stop;
    bool stopping;
    struct passes_health health;
    int64_t started_ns; /* of the pass under way, or 0 */
    int64_t costs_ns[COSTS_KEPT];
};

struct pass {
    struct event_queue *queue;
    int64_t time_ns;
    bool has_begun;
};

static void enqueue(void *self, const struct event *event)
{
    struct pass *pass = self;

    if (!pass->has_begun)
        event_queue_put(pass->queue, &(struct event){EVENT_PASS, pass->time_ns});
    pass->has_begun = true;
    event_queue_put(pass->queue, event);
}

/* One that fails leaves no trace, or its time would pass for time in which nobody waited. */
static struct error *take_census(struct passes *passes, int64_t now_ns)
{
    struct pass pass = {passes->queue, now_ns};

    TRY(passes->census->take(passes->census, (struct event_sink){enqueue, &pass}));
    enqueue(&pass, &(struct event){EVENT_PASS_END, clock_monotonic_ns()});
    return NULL;
}

/* By the median of the last three, so that one dear pass, such as the first, changes nothing. */
static void set_pace(struct passes *passes)
{
    struct passes_health *health = &passes->health;
    uint64_t cpu_ns = (uint64_t)(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + passes->handling_ns);
    int64_t *costs = passes->costs_ns;

    costs[health->passes++ % COSTS_KEPT] = (int64_t)(cpu_ns - health->cpu_ns);
    health->cpu_ns = cpu_ns;

    int64_t median_ns = MAX(MIN(costs[0], costs[1]), MIN(MAX(costs[0], costs[1]), costs[2]));
    health->interval_ns = MAX(passes->nominal_ns, median_ns * INTERVAL_PER_COST);
    health->backed_off = health->interval_ns > passes->nominal_ns;
}

static void *passes_main(void *self)
{
    struct passes *passes = self;
    LOCK_SCOPE(&passes->lock);

    while (!passes->stopping) {
        int64_t started_ns = passes->started_ns = clock_monotonic_ns();

        pthread_mutex_unlock(&passes->lock);
        struct error *error = take_census(passes, started_ns);
        pthread_mutex_lock(&passes->lock);
        snprintf(passes->health.problem, sizeof passes->health.problem, "%s",
                 error ? error->message : "");
        error_destroy(error);
        passes->started_ns = 0;
        passes->health.kernel_memory_bytes = passes->census->kernel_memory_bytes;
        set_pace(passes);

        int64_t due_ns =
            started_ns + jitter_around(passes->health.interval_ns, passes->health.interval_ns / 2);
        while (!passes->stopping && clock_wait_until(&passes->told_to_stop, &passes->lock, due_ns))
            continue;
    }
    return NULL;
}

struct passes *passes_start(struct census *census, unsigned frequency_hz, int wake_fd)
{
    struct passes *passes = memory_new(struct passes);

    *passes = (struct passes){
        .census = census,
        .nominal_ns = NS_PER_S / frequency_hz,
        .queue = event_queue_create(wake_fd),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .told_to_stop = PTHREAD_COND_INITIALIZER,
        .health = {census->name, .interval_ns = NS_PER_S / frequency_hz},
    };
    passes->thread = thread_start("profd-waits", passes_main, passes);
    return passes;
}

bool passes_stop(struct passes *passes)
{
    int64_t deadline_ns = clock_monotonic_ns() + STOP_DEADLINE_NS;

    pthread_mutex_lock(&passes->lock);
    passes->stopping = true;
    pthread_cond_signal(&passes->told_to_stop);
    pthread_mutex_unlock(&passes->lock);
    event_queue_close(passes->queue);
    if (pthread_clockjoin_np(passes->thread, NULL, CLOCK_MONOTONIC,
                             &(struct timespec){deadline_ns / NS_PER_S, deadline_ns % NS_PER_S}) !=
        0)
        return false;

    passes->census->destroy(passes->census);
    event_queue_destroy(passes->queue);
    memory_free(passes);
    return true;
}

void passes_deliver(struct passes *passes, int64_t until_ns, struct event_sink sink)
{
    if (event_queue_next_ns(passes->queue) > until_ns)
        return;

    int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    event_queue_deliver(passes->queue, until_ns, sink);
    passes->handling_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
}

struct passes_health passes_health(struct passes *passes)
{
    LOCK_SCOPE(&passes->lock);
    struct passes_health health = passes->health;

    health.hangs = passes->started_ns && clock_monotonic_ns() - passes->started_ns > HANGS_AFTER_NS;
    return health;
}
