/* What every answer says about itself: the window, the totals, and how far it can be trusted. */
#pragma once

#include <stdint.h>

#include "base/json.h"
#include "protocol/cuts.h"
#include "query/query.h"

struct summary {
    uint64_t kernel_ns;
    uint64_t samples_by_cut[CUT_COUNT];
    uint64_t nameless_kernel_samples;
    uint64_t lost;
    bool from_proc; /* some waits were read from /proc */
    uint32_t processes;
    uint32_t heaviest_labels;
};

json_t *envelope_create(const struct answer *answer);
