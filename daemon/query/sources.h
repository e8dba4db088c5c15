/* Where answers come from. */
#pragma once

#include "fleet/clickhouse.h"
#include "query/query_deadline.h"
#include "record/recorder.h"
#include "store/store.h"
#include "symbol/symbolizer.h"

struct sources {
    struct store *store;
    struct recorder *recorder;     /* NULL when only serving */
    struct symbolizer *symbolizer; /* likewise */
    struct clickhouse *fleet;      /* NULL if there is none */

    /* Unless NULL, an earlier look at an open bucket. What it had by then is left out. */
    const struct packed_bucket *seen;
    struct query_deadline deadline;
};
