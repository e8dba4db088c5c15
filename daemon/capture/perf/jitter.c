#include "capture/perf/jitter.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"

/* A change drops the period that is running, so changes must be many periods apart. */
enum {
    MIN_PERIODS_BETWEEN_CHANGES = 16
};

int64_t jitter_around(int64_t middle, int64_t spread)
{
    return middle + (int64_t)((double)spread * (arc4random() / (UINT32_MAX / 2.0) - 1));
}

struct jitter jitter_start(unsigned frequency_hz, int64_t now_ns)
{
    struct jitter jitter = {.nominal_ns = NS_PER_S / frequency_hz, .due_ns = now_ns};

    jitter_is_due(&jitter, now_ns);
    return jitter;
}

bool jitter_is_due(struct jitter *jitter, int64_t now_ns)
{
    int64_t mean_ns = MAX(NS_PER_S, MIN_PERIODS_BETWEEN_CHANGES * jitter->nominal_ns);

    if (now_ns < jitter->due_ns)
        return false;
    jitter->due_ns = now_ns + jitter_around(mean_ns, mean_ns / 2);
    return true;
}

uint64_t jitter_draw_period_ns(const struct jitter *jitter)
{
    return (uint64_t)jitter_around(jitter->nominal_ns, jitter->nominal_ns / 10);
}
