/* Has ClickHouse add the selected rows up, as far as a report can bear. */
#pragma once

#include "fleet/conditions.h"
#include "profile/dictionary.h"
#include "profile/profile.h"

struct sum_options {
    uint32_t labels; /* a bit for each that must be kept apart */
    bool without_stacks;
    bool whole;              /* otherwise, of very many stacks, only a sample is fetched */
    bool takes_thinned_rows; /* if there are enough of them */
    bool tells_absent_hosts;
    int64_t step_ms; /* 0 if time does not matter */
};

struct sum {
    int64_t step;
    uint32_t labels;
    uint32_t absent_host; /* a string, or 0 for the others */
    int64_t until_ms;     /* of an absent host's last bucket among these rows */
    uint64_t what;        /* the id of a stack or a class */
    struct amount amount;
    bool is_spared; /* by a draw */
};

struct sums {
    ARRAY(struct sum) rows;
    uint32_t processes; /* 0 if the rows have them all */
    uint32_t weight_unit;
    bool are_thinned;
};

/* Their labels go into the dictionary. The caller deinits the rows, even if this fails. */
MUST_CHECK struct error *sums_read(struct sums *sums, struct session *session,
                                   struct conditions *conditions, struct sum_options options,
                                   struct dictionary *dictionary);
