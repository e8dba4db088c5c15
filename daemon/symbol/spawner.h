/* Starts helpers from a thread whose table of descriptors is its own, and empty.
 *
 * A child closes its copy of every descriptor when it execs, and each close is a request to the
 * file's server. From any other thread, one file on a stalled FUSE mount would hang every helper.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"

struct spawner;

/* To be called before any other program's file is open. */
struct spawner *spawner_create(void);

/* Helpers that are still running die with it. */
void spawner_destroy(struct spawner *spawner);

enum {
    SPAWNER_MAX_FDS = 8
};

struct spawning {
    const char *const *arguments; /* both end with NULL */
    const char *const *environment;
    const int *fds; /* it gets `fds[n]` as its descriptor n, or has that closed for -1 */
    size_t fd_count;
};

/* Runs profd's own executable. */
MUST_CHECK struct error *spawner_run(struct spawner *spawner, const struct spawning *spawning,
                                     pid_t *pid);
