/* Forks, execs, mappings and exits, from one perf ring on each CPU, merged into one order. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "capture/event.h"

/* The attributes that an event needs for its records to fit into these rings. */
#define SIDEBAND_RECORD_FORMAT                                             \
    .sample_type = PERF_SAMPLE_TIME, .sample_id_all = 1, .use_clockid = 1, \
    .clockid = CLOCK_MONOTONIC

struct sideband;

/* A ring that is half full makes `epoll_fd` readable. */
struct sideband *sideband_create(int epoll_fd, size_t ring_bytes);
void sideband_destroy(struct sideband *sideband);

MUST_CHECK struct error *sideband_watch(struct sideband *sideband, int cpu);
void sideband_unwatch(struct sideband *sideband, int cpu);

/* Hears when the kernel throttles another event of a CPU that is watched. */
void sideband_listen_to(struct sideband *sideband, int cpu, int event_fd);

/* Moves all that the rings hold into the queue. */
void sideband_collect(struct sideband *sideband);

/* Delivers the events up to a time, collecting first if need be. */
void sideband_deliver(struct sideband *sideband, int64_t until_ns, struct event_sink sink);

size_t sideband_ring_bytes(const struct sideband *sideband);
