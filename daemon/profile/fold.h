/* Makes a bucket smaller without changing anybody's self time. Each process keeps its heaviest
 * stacks whole, and the others keep only their leaf, under the root "[folded]". */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "profile/merge.h"
#include "profile/profile.h"

struct folding {
    /* For each kind, roughly the number of frames and rows that complete stacks may take. As many
     * rows again keep their leaf's address. */
    size_t budget;
    const uint32_t *inlined_of; /* for blur.h; NULL keeps every address */
};

/* Adds a bucket to an empty one of another dictionary. Returns whether any detail was lost. */
bool fold_bucket(const struct bucket *from, struct merge *merge, struct folding folding,
                 struct bucket *into);
