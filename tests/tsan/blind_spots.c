/* The two things that profd does which ThreadSanitizer cannot follow. */
#include <pthread.h>
#include <time.h>

#include "base/clock.h"

const char *__tsan_default_suppressions(void);

/* The spawner's thread has a table of descriptors to itself, so its numbers are nobody else's. */
const char *__tsan_default_suppressions(void)
{
    return "race:^add_descriptors$\nrace:^close_copies$\n";
}

/* It does not know that this joins a thread, but it knows the older call. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
int pthread_clockjoin_np(pthread_t thread, void **result, clockid_t clock,
                         const struct timespec *deadline)
{
    int64_t wall_ns = deadline->tv_sec * NS_PER_S + deadline->tv_nsec - clock_read_ns(clock) +
                      clock_read_ns(CLOCK_REALTIME);

    return pthread_timedjoin_np(thread, result,
                                &(struct timespec){wall_ns / NS_PER_S, wall_ns % NS_PER_S});
}
