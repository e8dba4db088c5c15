/* Starts a helper and waits for it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "symbol/spawner.h"

struct child {
    pid_t pid;
    int fd; /* readable once it has ended; -1 if there is no child */
    int64_t deadline_ns;
};

#define NO_CHILD ((struct child){.fd = -1})

MUST_CHECK struct error *child_start(struct child *child, struct spawner *spawner,
                                     const struct spawning *spawning, int64_t patience_ns);

/* Waits for it to end, or for its deadline, but no longer than `timeout_ms`. */
bool child_is_over(const struct child *child, int timeout_ms);

struct child_end {
    int status;           /* its exit status, or -1 if a signal ended it */
    bool ran_out_of_time; /* of CPU time */
    bool was_interrupted; /* by somebody else, or by its deadline: no fault of its input */
    int64_t cpu_ns;
};

/* Kills it if it is still running. */
struct child_end child_finish(struct child *child);
