/* The ring through which the BPF sampler's records come. It can be exchanged for one of another
 * size while the sampler runs, so that a burst's room is held only during the burst. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "capture/event.h"
#include "capture/perf/sideband.h"

struct sample_ring;

/* `holder_fd` is the sampler's map of one ring. A wake-up makes `epoll_fd` readable. */
struct sample_ring *sample_ring_create(int holder_fd, int epoll_fd, struct sideband *sideband);
void sample_ring_destroy(struct sample_ring *ring);

/* Makes it fit for so many samples a second on each CPU. If it was exchanged and has not been
 * read since, it stays as it is. */
MUST_CHECK struct error *sample_ring_fit(struct sample_ring *ring, size_t cpus,
                                         unsigned frequency_hz);

/* Delivers the records up to a time, each after the side-band events that came before it. */
void sample_ring_read(struct sample_ring *ring, int64_t until_ns, struct event_sink sink);

size_t sample_ring_bytes(const struct sample_ring *ring);
