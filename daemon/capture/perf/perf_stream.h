/* The samples of one source as perf delivers them: a ring on each CPU, read in the order of time.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "capture/perf/cpus.h"
#include "capture/perf/perf_sample.h"

struct perf_stream_options {
    enum sample_source source;
    unsigned frequency_hz;
    bool
        hears_every_tick; /* so that the time since a CPU's last sample is what the next is worth */
    int epoll_fd;
};

struct perf_stream;

/* Takes smaller rings if it may not have what the rate calls for. */
MUST_CHECK struct error *perf_stream_create(const struct perf_stream_options *options,
                                            const cpu_list *cpus, struct perf_stream **stream);
void perf_stream_destroy(struct perf_stream *stream);

/* Takes in the samples of an event that has `perf_sample_attributes`. */
MUST_CHECK struct error *perf_stream_connect(struct perf_stream *stream, int cpu, int event_fd);

/* The time of the oldest sample, or INT64_MAX. Losses on the way to it go to the sink. */
int64_t perf_stream_next_ns(struct perf_stream *stream, int64_t now_ns, struct event_sink sink);

/* Hands that sample to `use`, unless it stands for nothing, and steps over it. */
void perf_stream_take(struct perf_stream *stream,
                      void (*use)(void *context, int cpu, struct perf_sample *sample),
                      void *context);

size_t perf_stream_ring_bytes(const struct perf_stream *stream);
