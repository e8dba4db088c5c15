#include "capture/bpf/sample_ring.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "base/file.h"
#include "capture/bpf/sampler_record.h"

struct mapped_ring {
    int fd;
    struct ring_buffer *reader;
    size_t size_bytes;
};

struct sample_ring {
    int holder_fd, epoll_fd;
    struct sideband *sideband;
    struct mapped_ring current;
    struct mapped_ring retired;   /* no longer written to, and not yet read */
    ARRAY(struct buffer) reports; /* the latest of each CPU */

    /* For the reading in progress. */
    struct event_sink sink;
    int64_t until_ns;
};

static void unmap(struct mapped_ring *mapped)
{
    ring_buffer__free(TAKE(mapped->reader));
    file_close_at(&mapped->fd);
}

struct sample_ring *sample_ring_create(int holder_fd, int epoll_fd, struct sideband *sideband)
{
    struct sample_ring *ring = memory_new(struct sample_ring);

    *ring = (struct sample_ring){.holder_fd = holder_fd,
                                 .epoll_fd = epoll_fd,
                                 .sideband = sideband,
                                 .current = {.fd = -1},
                                 .retired = {.fd = -1}};
    return ring;
}

void sample_ring_destroy(struct sample_ring *ring)
{
    unmap(&ring->current);
    unmap(&ring->retired);
    array_each (report, &ring->reports)
        buffer_deinit(report);
    array_deinit(&ring->reports);
    memory_free(ring);
}

static struct buffer *report_of(struct sample_ring *ring, uint32_t cpu)
{
    array_extend(&ring->reports, (size_t)cpu + 1);
    return &ring->reports.at[cpu];
}

static int deliver(void *context, void *data, size_t size_bytes)
{
    struct sample_ring *ring = context;
    const struct sampler_record *record = data;

    if (record->time_ns == 0) {
        struct buffer *report = report_of(ring, ((const struct runtime_report *)data)->cpu);

        report->count = 0;
        buffer_put(report, data, size_bytes);
        return 0;
    }

    struct event event = event_from_record(record);
    if (record->flags & SAMPLER_HAS_REPORT)
        event.sample.report = (const struct runtime_report *)report_of(ring, record->cpu)->at;
    sideband_deliver(ring->sideband, event.time_ns, ring->sink);
    ring->sink.handle(ring->sink.context, &event);
    /* Stopping here ends the reading even when samples come as fast as they are read. */
    return event.time_ns > ring->until_ns ? -EAGAIN : 0;
}

/* Room for about a second of samples with large stacks. More only costs memory: a ring that fills
 * sooner is drained sooner. */
static size_t size_for(size_t cpus, unsigned frequency_hz)
{
    size_t wanted = MIN(cpus * frequency_hz * 16 * KIB, MIN(cpus * 4 * MIB, 32 * MIB));
    size_t size_bytes = 2 * MIB;

    while (size_bytes < wanted)
        size_bytes *= 2;
    return size_bytes;
}

struct error *sample_ring_fit(struct sample_ring *ring, size_t cpus, unsigned frequency_hz)
{
    CLEANUP(unmap) struct mapped_ring fresh = {-1, .size_bytes = size_for(cpus, frequency_hz)};

    if (fresh.size_bytes == ring->current.size_bytes || ring->retired.reader)
        return NULL;
    fresh.fd =
        bpf_map_create(BPF_MAP_TYPE_RINGBUF, "samples", 0, 0, (uint32_t)fresh.size_bytes, NULL);
    fresh.reader = fresh.fd < 0 ? NULL : ring_buffer__new(fresh.fd, deliver, ring, NULL);

    /* Edge-triggered: the ring is nearly always readable, but seldom worth waking for. The update
     * returns only when no program can still be writing to the old ring. */
    if (!fresh.reader ||
        epoll_ctl(ring->epoll_fd, EPOLL_CTL_ADD, fresh.fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET}) < 0 ||
        bpf_map_update_elem(ring->holder_fd, &(uint32_t){0}, &fresh.fd, BPF_ANY) < 0)
        return error_from_errno("cannot set up the sample ring");
    ring->retired = ring->current;
    ring->current = fresh;
    fresh.fd = -1;
    fresh.reader = NULL;
    return NULL;
}

void sample_ring_read(struct sample_ring *ring, int64_t until_ns, struct event_sink sink)
{
    ring->sink = sink;
    if (ring->retired.reader) {
        ring->until_ns = INT64_MAX;
        ring_buffer__consume(ring->retired.reader);
        unmap(&ring->retired);
    }
    ring->until_ns = until_ns;
    ring_buffer__consume(ring->current.reader);
}

size_t sample_ring_bytes(const struct sample_ring *ring)
{
    return ring->current.size_bytes;
}
