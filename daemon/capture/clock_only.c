/* The capture that is left when the kernel allows no other: it has the time, and no events. */
#include "base/clock.h"
#include "base/memory.h"
#include "capture/capture.h"

static void admit_pid(struct capture *capture, uint32_t pid)
{
}

static struct error *start(struct capture *capture)
{
    return NULL;
}

struct capture_time capture_real_time(struct capture *capture)
{
    return (struct capture_time){clock_monotonic_ns(), clock_wall_offset_ns()};
}

static int64_t drain(struct capture *capture, int64_t now_ns, struct event_sink sink)
{
    return now_ns + NS_PER_S;
}

static size_t none(const struct capture *capture)
{
    return 0;
}

static void destroy(struct capture *capture)
{
    memory_free(capture);
}

struct capture *capture_clock_only_create(void)
{
    static const struct capture_ops ops = {.admit_pid = admit_pid,
                                           .admit_cgroups = NULL,
                                           .start = start,
                                           .now = capture_real_time,
                                           .drain = drain,
                                           .cpu_count = none,
                                           .kernel_memory_bytes = none,
                                           .destroy = destroy};

    return memory_copy(&(struct capture){.ops = &ops, .name = "none", .wake_fd = -1},
                       sizeof(struct capture));
}
