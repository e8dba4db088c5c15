/* A busy host is sampled at millions of pairs of thread and address in a day. Among a roll-up's
 * folded stacks, each process's heaviest functions keep their addresses, and the others are
 * blurred: one frame stands for all the addresses that have the same function and inlined call. */
#pragma once

#include "profile/merge.h"
#include "profile/profile.h"

/* In place of the name of an inlined function: it cannot be told yet, so the address must stay. */
#define BLUR_NOT_KNOWN UINT32_MAX

struct blur {
    struct merge *merge;        /* it must have a joiner */
    const uint32_t *inlined_of; /* by frame: the innermost call's name, or 0 */
    struct table functions;
};

struct blur blur_begin(struct merge *merge, const uint32_t *inlined_of);
void blur_deinit(struct blur *blur);

/* Show it every row that is to be folded, and then let it choose so many to keep as they are. */
void blur_consider(struct blur *blur, const struct row *row);
void blur_choose(struct blur *blur, size_t budget);

/* The row's leaf, in the dictionary that is merged into. */
uint32_t blur_leaf(struct blur *blur, const struct row *row);
