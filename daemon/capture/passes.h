/* The thread that takes a census at random intervals, less often when that would cost over 1% of a
 * CPU. Its events wait in a queue, each pass's between an EVENT_PASS and an EVENT_PASS_END. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "capture/census.h"

struct passes;

/* Takes the census. `wake_fd` is an eventfd, which is written to when the queue is full. */
struct passes *passes_start(struct census *census, unsigned frequency_hz, int wake_fd);

/* Returns false if a pass hangs. The thread is then left behind, and may still use whatever the
 * census was given. */
bool passes_stop(struct passes *passes);

/* For one thread only. It costs next to nothing when no event is due. */
void passes_deliver(struct passes *passes, int64_t until_ns, struct event_sink sink);

struct passes_health {
    const char *capture;
    uint64_t passes;
    uint64_t cpu_ns;     /* of all passes, with the handling of their events */
    int64_t interval_ns; /* the mean that is now aimed at */
    size_t kernel_memory_bytes;
    bool backed_off;
    bool hangs;
    char problem[128]; /* empty unless the last pass failed */
};

struct passes_health passes_health(struct passes *passes);
