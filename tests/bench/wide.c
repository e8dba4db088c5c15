/* Linked into profd, this makes each CPU count as $WIDTH of them. The real sampler runs that many
 * times as fast, into a ring of the size that the wider machine would have. Each process that is
 * born is replayed that many times under other pids, and its samples are dealt among the copies.
 * Waits are sampled for real threads alone, and only real CPUs have their clocks tended. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/runtime_config.h"
#include "capture/bpf/sampler.h"
#include "capture/capture.h"

#define SIDEBAND_RING_BYTES (132 * KIB)

static struct {
    const struct capture_ops *real;
    struct capture_ops ops;
    uint32_t width, next_copy;
    uint64_t born[SAMPLER_PID_LIMIT / 64];
    void *ballast; /* what the kernel would hold for the CPUs that are not there */
} wide;

static bool has_copies(uint32_t pid)
{
    return wide.born[pid / 64] >> pid % 64 & 1;
}

static void deliver_copy(struct event event, uint32_t copy, const struct event_sink *sink)
{
    uint32_t shift = copy * SAMPLER_PID_LIMIT;

    event.pid += shift;
    if (event.type == EVENT_FORK) {
        event.parent_pid += has_copies(event.parent_pid) ? shift : 0;
    } else if (event.type == EVENT_SAMPLE || event.type == EVENT_THREAD_EXIT ||
               event.type == EVENT_THREAD_GONE) {
        event.sample.tid += shift;
        event.sample.usage.thread ^= (uint64_t)copy << 48;
    }
    sink->handle(sink->context, &event);
}

static void multiply(void *sink, const struct event *event)
{
    if (event->type == EVENT_FORK)
        wide.born[event->pid / 64] |= UINT64_C(1) << event->pid % 64;

    uint32_t copies = has_copies(event->pid) || event->type == EVENT_THREAD_GONE ? wide.width : 1;
    if (event->type == EVENT_SAMPLE) {
        struct event heavier = *event;

        heavier.sample.weight *= wide.width;
        deliver_copy(heavier, wide.next_copy++ % copies, sink);
        return;
    }
    for (uint32_t copy = 0; copy < copies; copy++)
        deliver_copy(*event, copy, sink);
}

static int64_t drain(struct capture *capture, int64_t now_ns, struct event_sink sink)
{
    return wide.real->drain(capture, now_ns, (struct event_sink){multiply, &sink});
}

static size_t cpu_count(const struct capture *capture)
{
    return wide.width * wide.real->cpu_count(capture);
}

/* The linker's --wrap chooses these names. */
struct error *create_real(const struct capture_options *options,
                          struct capture **capture) __asm__("__real_capture_bpf_create");
struct error *create_wide(const struct capture_options *options,
                          struct capture **capture) __asm__("__wrap_capture_bpf_create");

struct error *create_wide(const struct capture_options *options, struct capture **capture)
{
    struct capture_options faster = *options;

    wide.width = (uint32_t)strtoul(getenv("WIDTH") ?: "1", NULL, 10);
    faster.frequency_hz *= wide.width;
    TRY(create_real(&faster, capture));
    wide.real = (*capture)->ops;
    wide.ops = *wide.real;
    wide.ops.drain = drain;
    wide.ops.cpu_count = cpu_count;
    (*capture)->ops = &wide.ops;

    size_t ballast_bytes = (cpu_count(*capture) - wide.real->cpu_count(*capture)) *
                           (SIDEBAND_RING_BYTES + sizeof(struct reader_scratch));
    wide.ballast = memset(memory_alloc(ballast_bytes + 1, 1), 1, ballast_bytes);
    return NULL;
}
