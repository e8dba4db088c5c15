/* A process's place in the family tree, which its descendants keep after it has gone. */
#pragma once

#include <stdint.h>

enum {
    LINEAGE_MAX_DEPTH = 128
};

struct lineage {
    int references;
    uint32_t depth;
    uint32_t pid;
    uint64_t start_ns; /* approximate */
    struct lineage *parent;
};

/* `parent` may be NULL. */
struct lineage *lineage_create(uint32_t pid, uint64_t start_ns, struct lineage *parent);
void lineage_release(struct lineage *lineage);
