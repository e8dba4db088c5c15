#include "base/clock.h"

int64_t clock_read_ns(clockid_t clock)
{
    struct timespec now = {0};

    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

int64_t clock_monotonic_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

int64_t clock_wall_ms(void)
{
    return clock_read_ns(CLOCK_REALTIME) / NS_PER_MS;
}

int64_t clock_wall_offset_ns(void)
{
    /* Being preempted between the two clocks would look like a step. */
    for (int tries = 0;; tries++) {
        int64_t before_ns = clock_monotonic_ns();
        int64_t wall_ns = clock_read_ns(CLOCK_REALTIME);

        if (clock_monotonic_ns() - before_ns < NS_PER_MS || tries == 3)
            return wall_ns - before_ns;
    }
}

int64_t clock_used_ns(const struct rusage *usage)
{
    return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * NS_PER_S +
           (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * 1000;
}

bool clock_wait_until(pthread_cond_t *signal, pthread_mutex_t *lock, int64_t deadline_ns)
{
    struct timespec deadline = {deadline_ns / NS_PER_S, deadline_ns % NS_PER_S};

    return pthread_cond_clockwait(signal, lock, CLOCK_MONOTONIC, &deadline) == 0;
}
