/* Makes a bucket smaller without changing anybody's self time. Each process keeps its heaviest
 * stacks whole, and the others keep only their leaf, under the root "[folded]". */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "profile/merge.h"
#include "profile/profile.h"

/* Adds a bucket to an empty one of another dictionary. `budget` is roughly the number of frames and
 * rows that whole stacks may take, for each kind. Returns whether any detail was lost. */
bool fold_bucket(const struct bucket *from, struct merge *merge, size_t budget,
                 struct bucket *into);
