/* Which hosts have recorded which parts of a window. */
#pragma once

#include "fleet/conditions.h"
#include "profile/profile.h"

/* The buckets that begin within one step. */
struct presence_slot {
    struct span span;
    int64_t recorded_ms, scanned_ns; /* of the host that has most */
    int64_t new_ms;                  /* the part of that which is in no earlier slot */
    int64_t longest_bucket_ms;
    uint32_t lowest_frequency_hz;
    uint64_t counters[COUNTER_COUNT]; /* summed over the hosts */
};

struct fleet_hosts {
    uint32_t count;
    uint32_t partial;         /* those that lack much of what the others have */
    char least_recorded[256]; /* its name */
};

/* A host that is behind the others, or lacks much of their time. */
struct absence {
    char *host;
    int64_t recorded_ms, until_ms;
    ARRAY(int64_t) by_slot; /* what it has recorded of each; only for a series */
};

struct presence {
    ARRAY(struct presence_slot) slots; /* in the order of time */
    int64_t recorded_ms;               /* a moment counts once, however many hosts have it */
    struct fleet_hosts hosts;
    bool has_thinned_rows; /* for every bucket */

    /* Hosts that have replaced each other were not absent. So only this part of the absences is
     * made up for, which brings the fleet to the most hosts that it had at one time. */
    ARRAY(struct absence) absences;
    double part_missed;
};

/* The slots' times can be added up in nanoseconds. The conditions are made to end with the last
 * slot, and get the absent hosts as `absent_hosts`. Deinit it even if this fails. */
MUST_CHECK struct error *presence_read(struct presence *presence, struct session *session,
                                       struct conditions *conditions, int64_t step_ms,
                                       bool is_series);
void presence_deinit(struct presence *presence);

/* NULL if that host was not absent. */
struct absence *presence_find_absence(const struct presence *presence, const char *host);

/* An absent host may ship more between one statement and the next. What a later one has seen of it
 * is no longer lacking. */
void presence_note_shipped(const struct presence *presence, struct absence *absence,
                           int64_t until_ms);
