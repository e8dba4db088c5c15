/* A hash map from numbers to pointers, for things that come and go. A zeroed map is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    void *value; /* NULL in a free entry */
};

struct map {
    struct map_entry *entries;
    size_t capacity;
    size_t count;
};

void map_deinit(struct map *map);
void *map_get(const struct map *map, uint64_t key);

/* Both return the value that the key had, or NULL. */
void *map_put(struct map *map, uint64_t key, void *value);
void *map_remove(struct map *map, uint64_t key);

/* Visits each entry. The map must not gain or lose keys meanwhile. */
#define map_each(entry, map)                                         \
    for (struct map_entry *entry = (map)->entries;                   \
         entry && entry < (map)->entries + (map)->capacity; entry++) \
        if (entry->value)
