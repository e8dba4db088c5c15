#pragma once

#include <stdint.h>
#include <string.h>
#include <xxhash.h>

/* Some of these are stored, so the function never changes. `seed` may be another hash. */
static inline uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}
