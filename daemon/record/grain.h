/* Times are recorded without their last digits, which are noise and would not compress.
 *
 * Of clocks and counters, the readings are rounded and not their differences, so that no error adds
 * up. */
#pragma once

#include <stdint.h>

#define GRAIN_FINE_NS INT64_C(1000)

/* Far less than a pass over the threads takes to come round, or than a scheduler tick. */
#define GRAIN_COARSE_NS INT64_C(100000)

static inline uint64_t grain_round(uint64_t time_ns, uint64_t grain_ns)
{
    return (time_ns + grain_ns / 2) / grain_ns * grain_ns;
}

/* It changes by half a percent at most, and periods are random, so as often up as down. */
static inline uint64_t grain_round_weight(uint64_t weight_ns)
{
    return weight_ns >= 100 * GRAIN_COARSE_NS ? grain_round(weight_ns, GRAIN_COARSE_NS)
           : weight_ns >= 100 * GRAIN_FINE_NS ? grain_round(weight_ns, GRAIN_FINE_NS)
                                              : weight_ns;
}
