/* A week can have millions of short processes, whose rows never add up with any others. A roll-up
 * therefore keeps only pools, their sums under all other labels. Their own rows make a crowd, which
 * is stored once and read only by questions that must tell them apart. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "profile/dictionary.h"
#include "profile/profile.h"
#include "protocol/selector.h"

/* Who is in a crowd. */
struct roster {
    uint32_t cpu_processes, wall_processes;
    struct buffer pids;
};

/* Moves the rows of the light processes that started from `since_ns` on to an empty bucket, and
 * leaves pools in their place. Returns false, and does nothing, if they are only a few. */
bool crowd_split(struct bucket *bucket, struct dictionary *dictionary, int64_t since_ns,
                 struct bucket *crowd, struct roster *roster);

uint32_t crowd_count_processes(const struct profile *profile, const struct dictionary *dictionary);

/* Turns a process's labels into its pool's. */
void crowd_pool_labels(struct labels *labels, uint32_t pool_task);

/* Whether a selector's pids may choose any of its processes. */
bool roster_has(const struct roster *roster, const struct selector *selector);
