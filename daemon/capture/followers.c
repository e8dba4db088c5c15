#include "capture/followers.h"

#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "capture/jitter.h"

#define NOT_COVERED INT64_MAX

struct thread {
    int64_t covered_since_ns;
    bool is_remembered;
    ARRAY(uint64_t) event_by_cpu; /* whose samples count: the oldest that has been heard */
};

struct followers {
    struct followers_options options;
    struct map threads;
    ARRAY(struct pollfd) events;
};

struct followers *followers_create(const struct followers_options *options)
{
    struct followers *followers = memory_new(struct followers);

    followers->options = *options;
    followers->options.attr.inherit = 1;
    return followers;
}

static void destroy_thread(struct thread *thread)
{
    if (thread)
        array_deinit(&thread->event_by_cpu);
    memory_free(thread);
}

void followers_destroy(struct followers *followers)
{
    map_each (entry, &followers->threads)
        destroy_thread(entry->value);
    map_deinit(&followers->threads);
    array_each (event, &followers->events)
        close(event->fd);
    array_deinit(&followers->events);
    memory_free(followers);
}

static struct thread *meet(struct followers *followers, uint32_t tid)
{
    struct thread *thread = map_get(&followers->threads, tid);

    if (!thread) {
        thread = memory_new(struct thread);
        thread->covered_since_ns = NOT_COVERED;
        map_put(&followers->threads, tid, thread);
    }
    thread->is_remembered = true;
    return thread;
}

bool followers_cover(struct followers *followers, uint32_t tid)
{
    return meet(followers, tid)->covered_since_ns != NOT_COVERED;
}

static struct error *open_event(struct followers *followers, uint32_t tid, int cpu)
{
    struct event_outlet outlet = followers->options.outlet;
    struct perf_event_attr attr = followers->options.attr;
    AUTO_CLOSE int fd = -1;

    /* A new period would not reach the heirs, so each line keeps the one that it draws. */
    if (!attr.freq)
        attr.sample_period =
            (uint64_t)jitter_around((int64_t)attr.sample_period, (int64_t)attr.sample_period / 10);
    TRY(cpus_open_event(&attr, (pid_t)tid, cpu, &fd));
    TRY(outlet.connect(outlet.context, cpu, fd));
    array_push(&followers->events, (struct pollfd){file_take(&fd)});
    return NULL;
}

struct error *followers_add(struct followers *followers, uint32_t tid)
{
    const struct followers_options *options = &followers->options;

    if (followers->events.count + options->cpus->count > options->max_descriptors)
        return error_create(ERROR_LIMIT, "there are too many threads to follow them all (raise "
                                         "ulimit -Hn, or set only-pid)");
    array_each (cpu, options->cpus) {
        struct error *error = open_event(followers, tid, *cpu);

        if (error && error->code != ERROR_PERMISSION && error->code != ERROR_INVALID)
            return error;
        if (error_dismiss(error))
            return NULL;
    }
    meet(followers, tid)->covered_since_ns = clock_monotonic_ns();
    return NULL;
}

static void note_birth(struct followers *followers, const struct event *event)
{
    const struct thread *parent = map_get(&followers->threads, event->parent_tid);
    const struct thread *known = map_get(&followers->threads, event->tid);
    bool inherits = parent && parent->covered_since_ns < event->time_ns;

    /* What is known from before its birth is of another thread, that had the same number. */
    if (known && known->covered_since_ns < event->time_ns)
        destroy_thread(map_remove(&followers->threads, event->tid));
    if (inherits)
        meet(followers, event->tid)->covered_since_ns = event->time_ns;
}

void followers_note(struct followers *followers, const struct event *event)
{
    if (event->type == EVENT_FORK || event->type == EVENT_THREAD_START)
        note_birth(followers, event);
    /* A setuid program loses its events with the same record, and may run one that can have them.
     */
    if (event->type == EVENT_EXIT)
        destroy_thread(map_remove(&followers->threads, event->tid));
}

bool followers_is_echo(struct followers *followers, uint32_t tid, int cpu, uint64_t event_id)
{
    struct thread *thread = meet(followers, tid);

    array_extend(&thread->event_by_cpu, (size_t)cpu + 1);

    uint64_t *counted = &thread->event_by_cpu.at[cpu];
    if (!*counted || event_id < *counted)
        *counted = event_id;
    return event_id != *counted;
}

static void close_spent_events(struct followers *followers)
{
    size_t kept = 0;

    if (poll(followers->events.at, followers->events.count, 0) <= 0)
        return;
    array_each (event, &followers->events) {
        if (event->revents & POLLHUP)
            close(event->fd);
        else
            followers->events.at[kept++] = *event;
    }
    followers->events.count = kept;
}

void followers_sweep(struct followers *followers)
{
    AUTO_ARRAY id_numbers gone = {0};

    map_each (entry, &followers->threads) {
        struct thread *thread = entry->value;

        if (!thread->is_remembered)
            array_push(&gone, (uint32_t)entry->key);
        thread->is_remembered = false;
    }
    array_each (tid, &gone)
        destroy_thread(map_remove(&followers->threads, *tid));
    close_spent_events(followers);
}
