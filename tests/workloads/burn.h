/* Uses CPU time by the thread's own clock, so that a busy machine changes no result. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A function that keeps its own frame and name. gcc would clone it, or fold it into a twin. */
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

#define INLINE static inline __attribute__((always_inline))
#define NS_PER_S INT64_C(1000000000)
#define NS_PER_MS INT64_C(1000000)

INLINE int64_t clock_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

INLINE int64_t used_ns(void)
{
    return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* A macro, so that the time is the caller's own, and not an inlined frame's.
 * Reading this clock is a system call, so it is done seldom. */
#define burn_until(deadline_ns)                                   \
    for (int64_t until_ns = (deadline_ns); used_ns() < until_ns;) \
        for (int turn = 0; turn < 200000; turn++)                 \
    __asm__ volatile("")

/* Every workload's first argument is a time in seconds. */
INLINE int64_t duration_ns(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "usage: %s SECONDS ...\n", argv[0]);
        exit(2);
    }
    return (int64_t)(atof(argv[1]) * NS_PER_S);
}
