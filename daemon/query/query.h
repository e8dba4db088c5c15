/* From a selector to one merged profile, and perhaps a series of them, out of the database and the
 * buckets still in memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"
#include "fleet/presence.h"
#include "profile/dictionary.h"
#include "profile/filter.h"
#include "profile/profile.h"
#include "protocol/selector.h"
#include "query/coverage.h"
#include "query/sources.h"
#include "store/pins.h"
#include "store/plan.h"
#include "symbol/debug_info_set.h"

/* What a report needs of a query. Less is faster. */
struct needs {
    enum detail detail;

    /* It only adds rows up by frame or by name. The same stack may then come under several ids, and
     * past the first thousand, processes are one. */
    bool only_sums;

    int64_t step_ms; /* unless 0, it wants a series, with a slice for each multiple of this */
    bool compares;   /* so it would rather wait than get folded stacks */

    /* Beyond only_sums: it reads no label, so only the envelope's need be right. */
    bool only_stacks;

    /* These two also let a fleet's database do more of the summing. */
    uint32_t labels; /* a bit for each that it reads; 0 for all, or NO_LABELS */

    /* It reads no callers. Of a fleet's stacks it gets only whether they were cut, and whether they
     * are the kernel's. */
    bool without_stacks;
};

/* What began within one step. A coarse bucket makes it longer than that. */
struct slice {
    struct span span;
    int64_t recorded_ns;
    struct profile profile;
    uint64_t counters[COUNTER_COUNT];
};

struct answer {
    const struct selector *selector;
    struct rights rights;
    enum profile_kind kind;

    struct dictionary dictionary;
    struct profile profile;
    struct profile hidden;      /* what `through` and `mode` left out */
    struct amount selected;     /* the two together */
    struct usage usage;         /* the kernel's account of the same processes; for CPU time only */
    ARRAY(struct slice) slices; /* in the order of time */
    uint32_t pooled_processes;  /* how many the process TASK_POOLED stands for */
    struct fleet_hosts hosts;

    uint64_t counters[COUNTER_COUNT];
    struct coverage coverage;
    struct debug_info_set files;
    int64_t recorded_ns; /* the time that the profile accounts for */
    int64_t longest_period_ns;
    int64_t longest_bucket_ms;
    uint64_t blurred_ns;      /* of waits whose thread and target a roll-up has folded */
    uint32_t damaged_buckets; /* they are left out, as gaps */
    dictionary_ids damaged_dictionaries;
    bool lacks_kind;    /* profd ran in the window without recording this kind */
    bool lacks_present; /* the recorder was too busy to add the open bucket */
};

/* Deinit the answer even if this fails. It keeps pointing to the selector. */
MUST_CHECK struct error *query_run(const struct sources *sources, const struct selector *selector,
                                   struct rights rights, struct needs needs, struct answer *answer);
void answer_deinit(struct answer *answer);

/* What a report may allocate for an answer without asking the memory budget: a few arrays by stack,
 * frame, label or row. Whatever else grows with the data must ask. */
size_t answer_report_bytes(const struct answer *answer);

/* Sets a reply's `marks` to those of a window. For an ordinary user there are none. */
MUST_CHECK struct error *query_write_marks(struct store *store, struct rights rights,
                                           struct span window, json_t *reply);
