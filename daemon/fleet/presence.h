/* Which hosts have recorded which parts of a window. */
#pragma once

#include "fleet/conditions.h"
#include "profile/profile.h"

/* The buckets that begin within one step. */
struct presence_slot {
    struct span span;
    int64_t recorded_ms, scanned_ns; /* of the host that has most */
    int64_t longest_bucket_ms;
    uint32_t lowest_frequency_hz;
    uint64_t counters[COUNTER_COUNT]; /* summed over the hosts */
};

struct fleet_hosts {
    uint32_t count;
    uint32_t partial;         /* those that lack much of what the others have */
    char least_recorded[256]; /* its name */
};

struct presence {
    ARRAY(struct presence_slot) slots; /* in the order of time */
    struct fleet_hosts hosts;
};

/* The slots' times can be added up in nanoseconds. The caller deinits the slots, even if this
 * fails. */
MUST_CHECK struct error *presence_read(struct presence *presence, struct session *session,
                                       struct conditions *conditions, int64_t step_ms);
