/* The sums over an answer that its envelope and its checks are made from. */
#pragma once

#include <stdint.h>

#include "protocol/cuts.h"
#include "query/query.h"

struct summary {
    /* Of what is shown. */
    struct amount in_kernel, unnamed, blurred;
    uint64_t samples_by_cut[CUT_COUNT];
    uint64_t nameless_kernel_samples;
    bool from_proc; /* some waits were read from /proc */
    uint32_t processes;
    uint32_t heaviest_labels;

    /* Shown or hidden, without pid 0: what the kernel's accounting can be set against. */
    struct amount of_processes, of_processes_in_kernel;

    uint64_t lost;
};

struct summary summary_of(const struct answer *answer);
