/* lockstep SECONDS HZ: is in early() for 30% of each period, and in late() for the rest.
 * It goes by the monotonic clock, as the sampler does: a fixed period would see only one. */
#include "burn.h"

INLINE void wait_until(int64_t deadline_ns)
{
    while (clock_ns(CLOCK_MONOTONIC) < deadline_ns)
        continue;
}

FRAME void early(int64_t deadline_ns)
{
    wait_until(deadline_ns);
}

FRAME void late(int64_t deadline_ns)
{
    wait_until(deadline_ns);
}

int main(int argc, char **argv)
{
    int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + duration_ns(argc, argv);
    int64_t period_ns = NS_PER_S / (argc > 2 ? atoi(argv[2]) : 19);

    for (int64_t now_ns; (now_ns = clock_ns(CLOCK_MONOTONIC)) < end_ns;) {
        int64_t start_ns = now_ns - now_ns % period_ns;

        early(start_ns + period_ns * 3 / 10);
        late(start_ns + period_ns);
    }
    return 0;
}
