/* Decides which samples a query is about, and which of those its caller may see. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "profile/dictionary.h"
#include "profile/profile.h"
#include "protocol/selector.h"

struct rights {
    bool full;
    uint32_t uid; /* without full rights, only this user's ordinary processes are seen */
};

bool filter_takes_labels(const struct selector *selector, struct rights rights,
                         const struct dictionary *dictionary, uint32_t labels);

/* Drops the rows that `through` and `mode` leave out. The profile must have been named. */
void filter_stacks(const struct selector *selector, const struct dictionary *dictionary,
                   struct profile *profile);
