/* Unpacks a series of buckets, keeping the dictionary that they are written in up to date, and
 * carries what is wanted of them into another dictionary. */
#pragma once

#include <stdbool.h>

#include "profile/filter.h"
#include "profile/merge.h"
#include "profile/pack.h"

struct unpacker {
    struct dictionary *into;
    const struct selector *selector; /* NULL to take everything */
    struct rights rights;

    int64_t dictionary_id;
    struct dictionary dictionary;
    bool is_broken;
    struct merge merge;
    ARRAY(uint8_t) choices; /* by labels */
};

void unpacker_deinit(struct unpacker *unpacker);

/* Must see every bucket of a dictionary, from its first. Returns whether a new dictionary begins.
 */
bool unpacker_advance(struct unpacker *unpacker, const struct packed_bucket *packed);

/* Whether the selector and the rights let the labels through. */
bool unpacker_takes(struct unpacker *unpacker, uint32_t labels);

/* Fills an empty profile, in the unpacker's own words and with every row. False if it is damaged.
 */
bool unpacker_read_profile(struct unpacker *unpacker, const struct packed_bucket *packed,
                           enum profile_kind kind, struct profile *profile);

/* Adds all kinds, the usage and the counters to a bucket. False if some of it is damaged. */
bool unpacker_add_to(struct unpacker *unpacker, const struct packed_bucket *packed,
                     struct bucket *bucket);
