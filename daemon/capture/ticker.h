/* One source of samples: a perf event on each online CPU. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/job_health.h"
#include "capture/cpus.h"
#include "capture/sideband.h"
#include "capture/source.h"

struct ticker_options {
    enum sample_source source;
    unsigned frequency_hz;
    struct perf_event_attr format; /* of the records. With a period, software events keep that */
    struct event_outlet outlet;
    struct sideband *sideband; /* SOURCE_CLOCK has it watch the same CPUs, from now on */

    /* If not NULL, this is given each event too. The ticker closes `link_fd` with the event. */
    struct error *(*attach)(void *context, enum sample_source source, int event_fd, int *link_fd);
};

/* Those of the source's events, before any jitter. */
struct perf_event_attr ticker_attributes(const struct ticker_options *options);

struct ticker;

/* ERROR_UNAVAILABLE if the machine has no such event. */
MUST_CHECK struct error *ticker_create(const struct ticker_options *options,
                                       struct ticker **ticker);
void ticker_destroy(struct ticker *ticker);
MUST_CHECK struct error *ticker_start(struct ticker *ticker);

/* Changes the periods when that is due, and follows CPUs that come and go. Returns when it wants
 * to be called next. `ticker` may be NULL. */
int64_t ticker_tend(struct ticker *ticker, int64_t now_ns, struct job_health *jobs);

size_t ticker_cpu_count(const struct ticker *ticker);
