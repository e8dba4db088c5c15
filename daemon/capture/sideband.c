#include "capture/sideband.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/cpus.h"
#include "capture/perf_record.h"

/* A ring with less room than one record of the longest kind may have dropped some. */
enum {
    LONGEST_RECORD_BYTES = PATH_MAX + 256
};

struct ring {
    int cpu;
    int fd;
    struct perf_event_mmap_page *page;
};

struct queued {
    struct event event;
    uint64_t arrival; /* orders events of the same nanosecond */
    char *text;       /* what the event points to */
};

struct sideband {
    int epoll_fd;
    size_t ring_bytes;
    size_t mapped_bytes;
    ARRAY(struct ring) rings;
    ARRAY(struct queued) queue;
    size_t delivered;
    uint64_t arrivals;
    int64_t collected_ns;
    struct buffer scratch;
};

struct sideband *sideband_create(int epoll_fd, size_t ring_bytes)
{
    struct sideband *sideband = memory_new(struct sideband);

    sideband->epoll_fd = epoll_fd;
    sideband->ring_bytes = ring_bytes;
    sideband->mapped_bytes = ring_bytes + (size_t)sysconf(_SC_PAGESIZE);
    return sideband;
}

void sideband_destroy(struct sideband *sideband)
{
    while (sideband->rings.count)
        sideband_unwatch(sideband, sideband->rings.at[0].cpu);
    for (size_t i = sideband->delivered; i < sideband->queue.count; i++)
        free(sideband->queue.at[i].text);
    array_deinit(&sideband->rings);
    array_deinit(&sideband->queue);
    buffer_deinit(&sideband->scratch);
    free(sideband);
}

struct error *sideband_watch(struct sideband *sideband, int cpu)
{
    /* Not `build_id`: the kernel would also set its flag in the records of every other profiler
     * on the machine, which then misread them. */
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        SIDEBAND_RECORD_FORMAT,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .ksymbol = 1,
        .cgroup = 1,
        .watermark = 1,
        .wakeup_watermark = (uint32_t)(sideband->ring_bytes / 2),
    };
    AUTO_CLOSE int fd = -1;

    TRY(cpus_open_event(&attr, cpu, &fd));
    if (epoll_ctl(sideband->epoll_fd, EPOLL_CTL_ADD, fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET}) < 0)
        return error_from_errno("cannot poll the events of CPU %d", cpu);

    void *page = mmap(NULL, sideband->mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return error_from_errno("cannot map the events of CPU %d", cpu);
    array_push(&sideband->rings, (struct ring){cpu, file_take(&fd), page});
    return NULL;
}

void sideband_listen_to(struct sideband *sideband, int cpu, int event_fd)
{
    array_each (ring, &sideband->rings) {
        if (ring->cpu == cpu)
            ioctl(event_fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd);
    }
}

static void enqueue(struct sideband *sideband, struct event event)
{
    struct queued queued = {event, sideband->arrivals++, NULL};

    if (event.type == EVENT_MAP)
        queued.event.map.path = queued.text = memory_copy_string(event.map.path);
    else if (event.type == EVENT_CGROUP)
        queued.event.cgroup.path = queued.text = memory_copy_string(event.cgroup.path);
    else if (event.type == EVENT_KERNEL_SYMBOL)
        queued.event.kernel_symbol.name = queued.text =
            memory_copy_string(event.kernel_symbol.name);
    array_push(&sideband->queue, queued);
}

static void collect_ring(struct sideband *sideband, struct perf_event_mmap_page *page)
{
    const uint8_t *data = (const uint8_t *)page + page->data_offset;
    uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
    uint64_t tail = page->data_tail;
    size_t start = tail % sideband->ring_bytes;
    size_t before_wrap = MIN(head - tail, sideband->ring_bytes - start);

    if (head == tail)
        return;
    sideband->scratch.count = 0;
    buffer_put(&sideband->scratch, data + start, before_wrap);
    buffer_put(&sideband->scratch, data, head - tail - before_wrap);
    __atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);

    struct cursor records = cursor_over(sideband->scratch.at, sideband->scratch.count);
    struct event event = {0};
    while (records.left) {
        if (perf_record_take(&records, &event))
            enqueue(sideband, event);
    }

    /* The kernel owns up to a loss only with its next record. Samples in between must not be
     * resolved as if nothing had happened. */
    if (sideband->ring_bytes - (head - tail) < LONGEST_RECORD_BYTES) {
        enqueue(sideband, (struct event){EVENT_LOSS, event.time_ns,
                                         .loss = {LOSS_MAPPINGS, 0, clock_monotonic_ns()}});
    }
}

static int compare_queued(const void *left, const void *right)
{
    const struct queued *a = left, *b = right;

    return COMPARE(a->event.time_ns, b->event.time_ns) ?: COMPARE(a->arrival, b->arrival);
}

void sideband_collect(struct sideband *sideband)
{
    size_t waiting = sideband->queue.count - sideband->delivered;

    if (waiting && sideband->delivered) {
        memmove(sideband->queue.at, sideband->queue.at + sideband->delivered,
                waiting * sizeof *sideband->queue.at);
    }
    sideband->queue.count = waiting;
    sideband->delivered = 0;

    sideband->collected_ns = clock_monotonic_ns();
    array_each (ring, &sideband->rings)
        collect_ring(sideband, ring->page);
    if (sideband->queue.count > waiting)
        array_sort(&sideband->queue, compare_queued);
}

void sideband_unwatch(struct sideband *sideband, int cpu)
{
    sideband_collect(sideband);
    array_each (ring, &sideband->rings) {
        if (ring->cpu == cpu) {
            munmap(ring->page, sideband->mapped_bytes);
            close(ring->fd);
            *ring = sideband->rings.at[--sideband->rings.count];
            return;
        }
    }
}

void sideband_deliver(struct sideband *sideband, int64_t until_ns, struct event_sink sink)
{
    if (until_ns > sideband->collected_ns)
        sideband_collect(sideband);

    for (; sideband->delivered < sideband->queue.count; sideband->delivered++) {
        struct queued *next = &sideband->queue.at[sideband->delivered];

        if (next->event.time_ns > until_ns)
            break;
        sink.handle(sink.context, &next->event);
        free(next->text);
    }
}

size_t sideband_ring_bytes(const struct sideband *sideband)
{
    return sideband->rings.count * sideband->mapped_bytes;
}
