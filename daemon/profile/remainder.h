/* What a bucket gained after a look at it. */
#pragma once

#include "profile/pack.h"

/* The dictionary must have the bucket's words. The result has none, and is NULL if either is
 * damaged. */
struct packed_bucket *remainder_of(const struct packed_bucket *bucket,
                                   const struct packed_bucket *seen,
                                   const struct dictionary *dictionary);
