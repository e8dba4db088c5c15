/* Time, and its units. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <time.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)
#define MS_PER_S INT64_C(1000)
#define MS_PER_MINUTE (60 * MS_PER_S)
#define MS_PER_HOUR (60 * MS_PER_MINUTE)
#define MS_PER_DAY (24 * MS_PER_HOUR)

/* A half-open span of wall-clock time, in milliseconds since the epoch. */
struct span {
    int64_t since_ms;
    int64_t until_ms;
};

static inline bool span_overlaps(struct span a, struct span b)
{
    return a.since_ms < b.until_ms && b.since_ms < a.until_ms;
}

int64_t clock_read_ns(clockid_t clock);

/* The clock of every event: it never steps, and stands still during suspend. */
int64_t clock_monotonic_ns(void);
int64_t clock_wall_ms(void);

/* What to add to monotonic time to get wall time, as of now. */
int64_t clock_wall_offset_ns(void);

/* User and system time together. */
int64_t clock_used_ns(const struct rusage *usage);

/* Waits for `signal` until a monotonic deadline. Returns false once the deadline has passed. */
bool clock_wait_until(pthread_cond_t *signal, pthread_mutex_t *lock, int64_t deadline_ns);
