/* What a sample stands for: so much time, or so many events. */
#pragma once

#include "capture/bpf/task.bpf.h"

enum {
    THINNING_WINDOWS_PER_S = 10,
    THINNING_WINDOW_NS = 1000 * 1000 * 1000 / THINNING_WINDOWS_PER_S,
    THINNING_MAX_SHIFT = 24,
};

struct pace {
    __u64 since_ns; /* a clock's last tick, or the start of an event's window */
    __u32 taken;
    __u32 shift; /* one event in two to the power of this is taken */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SOURCE_COUNT);
    __type(key, __u32);
    __type(value, struct pace);
} paces SEC(".maps");

__u32 frequencies_hz[SOURCE_COUNT];

/* The period changes at random and restarts when it does, so only the clock knows what a tick is
 * worth. Returns 0 for a CPU's first tick. */
static __always_inline __u64 weigh_tick(struct pace *pace, __u64 now_ns, __u64 frequency_hz)
{
    __u64 weight_ns = pace->since_ns && now_ns > pace->since_ns ? now_ns - pace->since_ns : 0;
    __u64 max_ns = SOURCE_MAX_WEIGHT_PERIODS * 1000000000ULL / frequency_hz;

    pace->since_ns = now_ns;
    return weight_ns < max_ns ? weight_ns : max_ns;
}

/* Takes every event while they are rare, and a random few when they are not: a fixed period would
 * always meet the same one of two threads that take turns. Returns how many events this one stands
 * for, or 0 to leave it. */
static __always_inline __u64 weigh_event(struct pace *pace, __u64 now_ns, __u64 frequency_hz)
{
    __u32 budget = frequency_hz / THINNING_WINDOWS_PER_S + 2;
    __u64 windows = (now_ns - pace->since_ns) / THINNING_WINDOW_NS;

    if (windows) {
        __u64 easing = windows - (pace->taken >= budget / 2);

        *pace = (struct pace){now_ns, 0, pace->shift > easing ? pace->shift - easing : 0};
    }

    __u64 weight = 1ULL << (pace->shift & 31);
    if (bpf_get_prandom_u32() & (weight - 1))
        return 0;
    if (++pace->taken >= budget && pace->shift < THINNING_MAX_SHIFT) {
        pace->taken -= budget / 4 + 1;
        pace->shift++;
    }
    return weight;
}
