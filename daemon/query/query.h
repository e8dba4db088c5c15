/* From a selector to one merged profile, out of the database and the buckets still in memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "profile/dictionary.h"
#include "profile/filter.h"
#include "profile/profile.h"
#include "protocol/selector.h"
#include "query/coverage.h"
#include "query/file_notes.h"
#include "query/sources.h"

struct answer {
    const struct selector *selector;
    struct rights rights;
    enum profile_kind kind;

    struct dictionary dictionary;
    struct profile profile;
    struct profile hidden;  /* what `through` and `mode` left out */
    struct amount selected; /* the two together */
    struct usage usage;     /* the kernel's account of the same processes; for CPU time only */
    int64_t longest_period_ns;
    uint64_t counters[COUNTER_COUNT];
    struct coverage coverage;
    struct file_notes files;
    int64_t recorded_ns;      /* the time that the profile accounts for */
    uint32_t damaged_buckets; /* they are left out, as gaps */
    bool lacks_kind;          /* profd ran in the window without recording this kind */
    bool lacks_present;       /* the recorder was too busy to add the open bucket */
};

/* Deinit the answer even if this fails. It keeps pointing to the selector. */
MUST_CHECK struct error *query_run(const struct sources *sources, const struct selector *selector,
                                   struct rights rights, enum detail detail, struct answer *answer);
void answer_deinit(struct answer *answer);
