/* Counts into each bucket the whole machine's accounting, and what holds threads up from outside: a
 * hypervisor, CPU quotas, and the machine's pressure where the kernel keeps it. */
#pragma once

#include <stdint.h>

#include "process/throttling.h"
#include "record/ledger.h"

struct outside {
    int proc_fd;
    struct throttling *throttling;
    int64_t read_ns;
    uint64_t readings[COUNTER_COUNT]; /* the kernel's totals, as of then */
};

void outside_init(struct outside *outside, int proc_fd, const struct cgroups *cgroups);
void outside_deinit(struct outside *outside);

/* Reads when the open bucket is about to close or to be looked at, and else every few seconds. */
void outside_count(struct outside *outside, struct ledger *ledger, int64_t now_ns, bool is_awaited);
