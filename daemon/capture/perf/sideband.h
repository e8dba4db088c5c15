/* Forks, execs, mappings and exits, from one perf ring on each CPU, merged into one order. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "capture/event.h"

/* What an event needs for its records to fit into these rings. */
struct perf_event_attr sideband_record_format(void);

/* Those of an event that reports what processes do. */
struct perf_event_attr sideband_attributes(void);

struct sideband;

/* A ring that is half full makes `epoll_fd` readable. */
struct sideband *sideband_create(int epoll_fd);
void sideband_destroy(struct sideband *sideband);

/* Both give a CPU its ring. With the first, it hears of all that happens there. With the second, it
 * has only what the events that are connected to it report. */
MUST_CHECK struct error *sideband_watch(struct sideband *sideband, int cpu);
MUST_CHECK struct error *sideband_prepare(struct sideband *sideband, int cpu);
void sideband_unwatch(struct sideband *sideband, int cpu);

/* Takes in the records of another event, such as that the kernel throttles it. */
MUST_CHECK struct error *sideband_connect(struct sideband *sideband, int cpu, int event_fd);

/* Moves all that the rings hold into the queue. */
void sideband_collect(struct sideband *sideband);

/* Delivers the events up to a time, collecting first if need be. */
void sideband_deliver(struct sideband *sideband, int64_t until_ns, struct event_sink sink);

/* Whether what is yet to be delivered may include that a process executes a program, or loses its
 * pid. */
bool sideband_foresees_exec(struct sideband *sideband, uint32_t pid);

size_t sideband_ring_bytes(const struct sideband *sideband);
