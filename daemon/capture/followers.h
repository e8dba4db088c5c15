/* A perf event on each of some threads, which all that they start inherit. That is what is left
 * where the kernel lets nobody watch a whole CPU. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "capture/cpus.h"
#include "capture/event.h"

struct followers_options {
    struct perf_event_attr attr;
    const cpu_list *cpus; /* an inherited event needs a twin for each */
    struct event_outlet outlet;
    size_t max_descriptors;
};

struct followers;

struct followers *followers_create(const struct followers_options *options);
void followers_destroy(struct followers *followers);

/* Whether it has an event of its own, or is known to have inherited one. */
bool followers_cover(struct followers *followers, uint32_t tid);

/* ERROR_LIMIT if there are too many. A thread that has gone or is out of reach is no failure. */
MUST_CHECK struct error *followers_add(struct followers *followers, uint32_t tid);

/* To be told of each side-band event. */
void followers_note(struct followers *followers, const struct event *event);

/* A thread whose birth was missed may be given an event although it has inherited one. This says
 * that a sample comes from the second. */
bool followers_is_echo(struct followers *followers, uint32_t tid, int cpu, uint64_t event_id);

/* Forgets the threads that nobody has asked about since the last sweep, and closes the events that
 * have no thread left. */
void followers_sweep(struct followers *followers);
