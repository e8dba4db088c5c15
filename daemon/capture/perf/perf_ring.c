#include "capture/perf/perf_ring.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "capture/perf/cpus.h"

size_t perf_ring_mapped_bytes(const struct perf_ring *ring)
{
    return ring->size_bytes + (size_t)sysconf(_SC_PAGESIZE);
}

struct error *perf_ring_open(struct perf_ring *ring, int cpu,
                             const struct perf_ring_options *options)
{
    static const struct perf_event_attr silent = {.type = PERF_TYPE_SOFTWARE,
                                                  .config = PERF_COUNT_SW_DUMMY,
                                                  .disabled = 1,
                                                  .exclude_kernel = 1,
                                                  PERF_RING_CLOCK};
    struct perf_event_attr attr = *(options->owner ?: &silent);
    AUTO_CLOSE int fd = -1;

    attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)options->wake_bytes;
    TRY(cpus_open_event(&attr, options->owner ? CPUS_ANY_THREAD : getpid(), cpu, &fd));

    *ring = (struct perf_ring){.cpu = cpu, .fd = -1, .size_bytes = options->size_bytes};
    ring->page =
        mmap(NULL, perf_ring_mapped_bytes(ring), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring->page == MAP_FAILED && (errno == EPERM || errno == ENOMEM))
        return error_create(ERROR_LIMIT,
                            "cannot lock the memory for CPU %d's events (raise "
                            "ulimit -l, or kernel.perf_event_mlock_kb)",
                            cpu);
    if (ring->page == MAP_FAILED)
        return error_from_errno("cannot map the events of CPU %d", cpu);
    ring->fd = file_take(&fd);
    if (epoll_ctl(options->epoll_fd, EPOLL_CTL_ADD, ring->fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET}) == 0)
        return NULL;

    struct error *error = error_from_errno("cannot poll the events of CPU %d", cpu);
    perf_ring_close(ring);
    return error;
}

void perf_ring_close(struct perf_ring *ring)
{
    munmap(ring->page, perf_ring_mapped_bytes(ring));
    close(ring->fd);
}

struct error *perf_ring_connect(const struct perf_ring *ring, int event_fd)
{
    if (ioctl(event_fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0)
        return error_from_errno("cannot connect an event to the ring of CPU %d", ring->cpu);
    return NULL;
}

size_t perf_ring_unread_bytes(const struct perf_ring *ring)
{
    return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) - ring->page->data_tail;
}

struct cursor perf_ring_peek(const struct perf_ring *ring, size_t size_bytes,
                             struct buffer *scratch)
{
    const uint8_t *data = (const uint8_t *)ring->page + ring->page->data_offset;
    size_t start = ring->page->data_tail % ring->size_bytes, before_wrap = ring->size_bytes - start;

    if (size_bytes <= before_wrap)
        return cursor_over(data + start, size_bytes);
    scratch->count = 0;
    buffer_put(scratch, data + start, before_wrap);
    buffer_put(scratch, data, size_bytes - before_wrap);
    return cursor_over(scratch->at, size_bytes);
}

void perf_ring_skip(struct perf_ring *ring, size_t size_bytes)
{
    __atomic_store_n(&ring->page->data_tail, ring->page->data_tail + size_bytes, __ATOMIC_RELEASE);
}

void perf_ring_acknowledge(int epoll_fd)
{
    struct epoll_event ready[16];

    while (epoll_wait(epoll_fd, ready, COUNT_OF(ready), 0) == COUNT_OF(ready))
        continue;
}
