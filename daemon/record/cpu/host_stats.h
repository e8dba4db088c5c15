/* Counts into each bucket the whole machine's accounting, and what holds threads up from outside: a
 * hypervisor, CPU quotas, and the machine's pressure where the kernel keeps it. */
#pragma once

#include <stdint.h>

#include "process/throttling.h"
#include "record/bucket_writer.h"

struct host_stats {
    int proc_fd;
    struct throttling *throttling;
    int64_t read_ns;
    uint64_t readings[COUNTER_COUNT]; /* the kernel's totals, as of then */
};

void host_stats_init(struct host_stats *host_stats, int proc_fd, const struct cgroups *cgroups);
void host_stats_deinit(struct host_stats *host_stats);

/* Reads when the open bucket is about to close or to be looked at, and else every few seconds. */
void host_stats_count(struct host_stats *host_stats, struct bucket_writer *bucket_writer,
                      int64_t now_ns, bool is_awaited);
