/* The two value types. A profile maps (labels, stack) to samples and weight; a bucket is a span of
 * time with its profiles and counters. Their ids belong to a dictionary that is kept beside them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"
#include "base/table.h"

enum profile_kind {
    PROFILE_CPU,
    PROFILE_WALL,
    PROFILE_KIND_COUNT
};

struct profile_kind_info {
    const char *name;
    const char *unit; /* of the weight */
};

extern const struct profile_kind_info profile_kinds[PROFILE_KIND_COUNT];

bool profile_kind_named(const char *name, enum profile_kind *kind);

struct amount {
    uint64_t samples;
    uint64_t weight;
};

static inline void amount_add(struct amount *sum, struct amount more)
{
    sum->samples += more.samples;
    sum->weight += more.weight;
}

struct row {
    struct {
        uint32_t labels;
        uint32_t stack;
    } key;
    struct amount amount;
};

struct profile {
    struct table rows;
    struct amount total;
};

void profile_init(struct profile *profile);
void profile_deinit(struct profile *profile);
void profile_add(struct profile *profile, uint32_t labels, uint32_t stack, struct amount amount);

#define profile_each(row_, profile)                                                          \
    for (const struct row *row_ = (const struct row *)(profile)->rows.records;               \
         row_ && row_ < (const struct row *)(profile)->rows.records + (profile)->rows.count; \
         row_++)

enum counter {
    COUNTER_LOST_RING,
    COUNTER_LOST_STORE,
    COUNTER_LOST_MAPPINGS,
    COUNTER_LOSS_COUNT,

    COUNTER_PASSES_NS = COUNTER_LOSS_COUNT,
    COUNTER_RUNQUEUE_NS,
    COUNTER_STEAL_NS,
    COUNTER_THROTTLED_NS,
    COUNTER_PRESSURE_KNOWN_NS,
    COUNTER_CPU_PRESSURE_NS,
    COUNTER_IO_PRESSURE_NS,
    COUNTER_MEMORY_PRESSURE_NS,
    COUNTER_COUNT,
};

struct counter_info {
    const char *name;
    const char *meaning;
    bool counts_lost_samples;
};

extern const struct counter_info counters[COUNTER_COUNT];

struct bucket {
    struct span span;
    struct profile profiles[PROFILE_KIND_COUNT];
    uint64_t counters[COUNTER_COUNT];
};

void bucket_init(struct bucket *bucket, struct span span);
void bucket_deinit(struct bucket *bucket);
uint64_t counters_lost_samples(const uint64_t values[COUNTER_COUNT]);
