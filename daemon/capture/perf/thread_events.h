/* A perf event on each of some threads, which all that they start inherit. That is what is left
 * where the kernel lets nobody watch a whole CPU. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "capture/event.h"
#include "capture/perf/cpus.h"

struct thread_events_options {
    struct perf_event_attr attr;
    const cpu_list *cpus; /* an inherited event needs a twin for each */
    struct event_outlet outlet;
    size_t max_descriptors;
};

struct thread_events;

struct thread_events *thread_events_create(const struct thread_events_options *options);
void thread_events_destroy(struct thread_events *thread_events);

/* Whether it has an event of its own, or is known to have inherited one. */
bool thread_events_cover(struct thread_events *thread_events, uint32_t tid);

/* ERROR_LIMIT if there are too many. A thread that has gone or is out of reach is no failure. */
MUST_CHECK struct error *thread_events_add(struct thread_events *thread_events, uint32_t tid);

/* To be told of each side-band event. */
void thread_events_note(struct thread_events *thread_events, const struct event *event);

/* A thread whose birth was missed may be given an event although it has inherited one. This says
 * that a sample comes from the second. */
bool thread_events_is_duplicate(struct thread_events *thread_events, uint32_t tid, int cpu,
                                uint64_t event_id);

/* Forgets the threads that nobody has asked about since the last sweep, and closes the events that
 * have no thread left. */
void thread_events_sweep(struct thread_events *thread_events);
