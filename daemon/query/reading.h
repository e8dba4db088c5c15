/* Merges the chosen rows of a window's buckets into an answer, as they were recorded. */
#pragma once

#include "profile/merge.h"
#include "query/query.h"
#include "store/reader.h"

/* `joiner` may be NULL. */
MUST_CHECK struct error *reading_run(const struct sources *sources, struct plan_options options,
                                     const packed_buckets *recent, struct needs needs,
                                     struct joiner *joiner, struct answer *answer);
