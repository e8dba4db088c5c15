/* Reads the memory of processes and of their cgroups, and enters it into the open bucket's usage.
 *
 * Each gets a row when it has changed, and at least once in every minute of the clock. A process is
 * read often while it changes, and seldom while it sleeps. */
#pragma once

#include "base/map.h"
#include "record/processes/tracked.h"

/* Ready once it has its options. */
struct readings {
    const struct tracker_options *options;
    struct map cgroups; /* by a hash of their folder */
    int64_t period;
    double allowance; /* how many processes may still be read */
};

void readings_deinit(struct readings *readings);

/* A process that has executed another program, or has got other names, is soon read again. */
void readings_relabel(const struct readings *readings, struct tracked_process *process,
                      uint32_t labels);

/* Whether a minute has begun since the last round. Its rows belong in its first bucket. */
bool readings_are_owed(const struct readings *readings);

/* These three make one round over all processes. The second returns whether it has read one. */
void readings_begin(struct readings *readings, int64_t elapsed_ns);
bool readings_update(struct readings *readings, struct tracked_process *process, int64_t now_ns);
void readings_finish(struct readings *readings, int64_t now_ns);

bool readings_is_gone(const struct readings *readings, const struct tracked_process *process);

/* `end` may be NULL. */
void readings_end(struct readings *readings, struct tracked_process *process,
                  const struct process_end *end);
