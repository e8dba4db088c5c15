/* Opens the very file that a process mapped, even if the process is in a container or has exited,
 * or another file has taken the path. It may block. */
#pragma once

#include <stdint.h>

#include "process/procfs.h"

enum {
    OPENER_CANDIDATES = 4
};

/* Those through whose eyes the path can be read: a thread of the process, then its ancestors. */
struct proc_candidates {
    uint32_t ids[OPENER_CANDIDATES]; /* 0 after the last */
};

/* Returns a descriptor, or -1. */
int opener_open(int proc_fd, const struct proc_candidates *candidates, const struct region *region);
