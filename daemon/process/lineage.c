#include "process/lineage.h"

#include "base/memory.h"

struct lineage *lineage_create(uint32_t pid, uint64_t start_ns, struct lineage *parent)
{
    struct lineage *lineage = memory_new(struct lineage);

    /* A program that forks and exits for ever must not grow its line for ever. */
    if (parent && parent->depth == LINEAGE_MAX_DEPTH)
        parent = parent->parent;
    *lineage = (struct lineage){.references = 1,
                                .depth = parent ? parent->depth + 1 : 1,
                                .pid = pid,
                                .start_ns = start_ns,
                                .parent = parent};
    if (parent)
        parent->references++;
    return lineage;
}

void lineage_release(struct lineage *lineage)
{
    while (lineage && --lineage->references == 0) {
        struct lineage *parent = lineage->parent;

        memory_free(lineage);
        lineage = parent;
    }
}
