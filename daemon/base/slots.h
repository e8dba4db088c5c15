/* The hash index behind tables and pools: it finds ids, and its owner compares the keys.
 *
 * An id is always smaller than the number of slots, so each slot's spare high bits hold part of
 * the hash. Most mismatches are then settled without touching the record. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/memory.h"

struct slots {
    uint32_t *at;
    uint32_t mask;
    uint32_t count; /* ids 0 to count - 1 are indexed */
};

struct probe {
    uint32_t position;
    uint32_t tag;
};

static inline bool slots_have_room(const struct slots *slots, size_t wanted)
{
    return slots->at && wanted <= ((size_t)slots->mask + 1) / 4 * 3;
}

/* Makes room for `wanted` ids. Growing empties the index, and the owner adds its ids again. */
static inline void slots_reserve(struct slots *slots, size_t wanted)
{
    size_t size = (size_t)slots->mask + 1;

    if (slots_have_room(slots, wanted))
        return;
    while (size < 16 || wanted > size / 4 * 3)
        size *= 2;
    memory_free(slots->at);
    *slots = (struct slots){memory_alloc(size, sizeof *slots->at), (uint32_t)(size - 1), 0};
}

static inline struct probe slots_probe(const struct slots *slots, uint64_t hash)
{
    return (struct probe){(uint32_t)hash & slots->mask, (uint32_t)(hash >> 32) & ~slots->mask};
}

/* Yields the ids that may match, and leaves the probe on a free slot when there are no more. */
static inline bool slots_next(const struct slots *slots, struct probe *probe, uint32_t *id)
{
    for (uint32_t slot; (slot = slots->at[probe->position]);) {
        probe->position = (probe->position + 1) & slots->mask;
        if ((slot & ~slots->mask) == probe->tag) {
            *id = (slot & slots->mask) - 1;
            return true;
        }
    }
    return false;
}

/* Indexes the next id. */
static inline void slots_add(struct slots *slots, struct probe probe)
{
    while (slots->at[probe.position])
        probe.position = (probe.position + 1) & slots->mask;
    slots->at[probe.position] = probe.tag | ++slots->count;
}

static inline size_t slots_size_bytes(const struct slots *slots)
{
    return slots->at ? ((size_t)slots->mask + 1) * sizeof *slots->at : 0;
}
