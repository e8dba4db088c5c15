/* Starts a helper and waits for it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* Starts helpers from a thread whose table of descriptors is its own, and empty.
 *
 * A child closes its copy of every descriptor when it execs, and each close is a request to the
 * file's server. From any other thread, one file on a stalled FUSE mount would hang every helper.
 */
struct spawner;

/* To be called before any other program's file is open. */
struct spawner *spawner_create(void);

/* Helpers that are still running die with it. */
void spawner_destroy(struct spawner *spawner);

enum {
    SPAWNER_MAX_FDS = 8
};

struct spawn_options {
    const char *const *arguments; /* both end with NULL */
    const char *const *environment;
    const int *fds; /* it gets `fds[n]` as its descriptor n, or has that closed for -1 */
    size_t fd_count;
};

struct child {
    pid_t pid;
    int fd; /* readable once it has ended; -1 if there is no child */
    int64_t deadline_ns;
};

#define NO_CHILD ((struct child){.fd = -1})

/* Runs profd's own executable. */
MUST_CHECK struct error *child_start(struct child *child, struct spawner *spawner,
                                     const struct spawn_options *spawn_options, int64_t timeout_ns);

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
