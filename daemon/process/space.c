#include "process/space.h"

static struct mapping share(struct mapping mapping)
{
    files_share(mapping.file);
    object_share(mapping.object);
    return mapping;
}

static void release(const struct mapping *mapping)
{
    files_put(mapping->file);
    object_release(mapping->object);
}

void space_deinit(struct space *space)
{
    array_each (mapping, &space->mappings)
        release(mapping);
    array_deinit(&space->mappings);
}

void space_copy(struct space *copy, const struct space *original)
{
    *copy = (struct space){0};
    array_reserve(&copy->mappings, original->mappings.count);
    array_each (mapping, &original->mappings)
        array_push(&copy->mappings, share(*mapping));
}

/* The index of the first mapping that starts at or below an address. */
static size_t first_from(const struct space *space, uint64_t address)
{
    size_t low = 0, high = space->mappings.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (space->mappings.at[middle].start > address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void space_insert(struct space *space, struct mapping mapping)
{
    size_t count = space->mappings.count;
    size_t first = first_from(space, mapping.end - 1), end = first;
    struct mapping pieces[3];
    size_t piece_count = 0;

    array_reserve(&space->mappings, count + 2);
    struct mapping *at = space->mappings.at;
    while (end < count && at[end].end > mapping.start)
        end++;

    /* What it covers only in part keeps its ends. */
    if (first < end && at[first].end > mapping.end) {
        struct mapping *above = &pieces[piece_count++];

        *above = share(at[first]);
        above->offset += mapping.end - above->start;
        above->start = mapping.end;
    }
    pieces[piece_count++] = mapping;
    if (first < end && at[end - 1].start < mapping.start) {
        pieces[piece_count] = share(at[end - 1]);
        pieces[piece_count++].end = mapping.start;
    }

    for (size_t i = first; i < end; i++)
        release(&at[i]);
    memmove(at + first + piece_count, at + end, (count - end) * sizeof *at);
    memcpy(at + first, pieces, piece_count * sizeof *at);
    space->mappings.count = count - (end - first) + piece_count;
}

struct mapping *space_find(const struct space *space, uint64_t address)
{
    size_t index = first_from(space, address);

    if (index < space->mappings.count && address < space->mappings.at[index].end)
        return &space->mappings.at[index];
    return NULL;
}
