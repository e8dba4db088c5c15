/* How fast and how long a burst may be. A burst's interrupts cost everybody on the machine, so an
 * ordinary user has a few minutes, which come back over an hour. A zeroed struct is ready. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "base/error.h"
#include "profile/filter.h"

struct burst_quota {
    ARRAY(struct debt {
        uint32_t uid;
        int64_t whole_ns; /* when the quota will be whole again */
    }) debts;
};

void burst_quota_deinit(struct burst_quota *quota);

/* A duration of 0 becomes the longest that is allowed. The next `paid_ns` are spent already. */
MUST_CHECK struct error *burst_quota_check(const struct burst_quota *quota, struct rights rights,
                                           unsigned frequency_hz, int64_t now_ns, int64_t paid_ns,
                                           int64_t *duration_ns);

/* A negative duration is given back. */
void burst_quota_spend(struct burst_quota *quota, struct rights rights, int64_t duration_ns,
                       int64_t now_ns);
