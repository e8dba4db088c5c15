/* One source of samples: a perf event on each online CPU. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/job_health.h"
#include "capture/perf/cpus.h"
#include "capture/perf/sideband.h"
#include "capture/sample.h"

struct cpu_events_options {
    enum sample_source source;
    unsigned frequency_hz;
    struct perf_event_attr format; /* of the records. With a period, software events keep that */
    struct event_outlet outlet;
    struct sideband *sideband; /* SOURCE_CLOCK has it watch the same CPUs, from now on */

    /* If not NULL, this is given each event too. The owner closes `link_fd` with the event. */
    struct error *(*attach)(void *context, enum sample_source source, int event_fd, int *link_fd);
};

/* Those of the source's events, before any jitter. */
struct perf_event_attr cpu_events_attributes(const struct cpu_events_options *options);

struct cpu_events;

/* ERROR_UNAVAILABLE if the machine has no such event. */
MUST_CHECK struct error *cpu_events_create(const struct cpu_events_options *options,
                                           struct cpu_events **cpu_events);
void cpu_events_destroy(struct cpu_events *cpu_events);
MUST_CHECK struct error *cpu_events_start(struct cpu_events *cpu_events);

/* Changes the periods when that is due, and follows CPUs that come and go. Returns when it wants
 * to be called next. `cpu_events` may be NULL. */
int64_t cpu_events_update(struct cpu_events *cpu_events, int64_t now_ns, struct job_health *jobs);

size_t cpu_events_cpu_count(const struct cpu_events *cpu_events);
