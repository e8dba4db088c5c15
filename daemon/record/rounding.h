/* Times are recorded without their last digits, which are noise and would not compress.
 *
 * Of clocks and counters, the readings are rounded and not their differences, so that no error adds
 * up. */
#pragma once

#include <stdint.h>

#define ROUNDING_FINE_NS INT64_C(1000)

/* Far less than a scan over the threads takes to come round, or than a scheduler tick. */
#define ROUNDING_COARSE_NS INT64_C(100000)

static inline uint64_t rounding_to(uint64_t time_ns, uint64_t unit_ns)
{
    return (time_ns + unit_ns / 2) / unit_ns * unit_ns;
}

/* It changes by half a percent at most, and periods are random, so as often up as down. */
static inline uint64_t rounding_of_weight(uint64_t weight_ns)
{
    return weight_ns >= 100 * ROUNDING_COARSE_NS ? rounding_to(weight_ns, ROUNDING_COARSE_NS)
           : weight_ns >= 100 * ROUNDING_FINE_NS ? rounding_to(weight_ns, ROUNDING_FINE_NS)
                                                 : weight_ns;
}
