/* A perf ring on one CPU, which any events of that CPU can write to. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"

/* Events can share a ring only if they have the same clock. */
#define PERF_RING_CLOCK .use_clockid = 1, .clockid = CLOCK_MONOTONIC

struct perf_ring {
    int cpu;
    int fd;
    size_t size_bytes;
    struct perf_event_mmap_page *page;
};

struct perf_ring_options {
    size_t size_bytes; /* a power of two */
    size_t wake_bytes; /* `epoll_fd` becomes readable each time that so much has been written */
    int epoll_fd;
    /* The event that owns it, which watches the whole CPU. If NULL, one that reports nothing and
     * needs no rights. */
    const struct perf_event_attr *owner;
};

/* ERROR_LIMIT if profd may not lock so much memory. */
MUST_CHECK struct error *perf_ring_open(struct perf_ring *ring, int cpu,
                                        const struct perf_ring_options *options);
void perf_ring_close(struct perf_ring *ring);

MUST_CHECK struct error *perf_ring_connect(const struct perf_ring *ring, int event_fd);

size_t perf_ring_unread_bytes(const struct perf_ring *ring);

/* The oldest bytes, of which so many must be unread. Where they wrap, they are joined in `scratch`.
 * They stay until they are skipped. */
struct cursor perf_ring_peek(const struct perf_ring *ring, size_t size_bytes,
                             struct buffer *scratch);
void perf_ring_skip(struct perf_ring *ring, size_t size_bytes);

size_t perf_ring_mapped_bytes(const struct perf_ring *ring);

/* Takes back what has made an `epoll_fd` readable. */
void perf_ring_acknowledge(int epoll_fd);
