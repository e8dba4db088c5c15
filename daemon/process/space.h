/* The executable mappings of one process. The kernel reports no unmapping: a mapping stays until
 * another covers it. A zeroed space is empty. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "process/files.h"

struct mapping {
    uint64_t start, end, offset;
    int64_t since_ns;         /* samples from before then may have run other code here */
    struct mapped_file *file; /* NULL for anonymous memory */
    struct object *object;    /* the file's contents when a sample last needed them */
    int64_t retry_ns;         /* the file was out of reach, and is left alone until then */
    bool is_program;
};

struct space {
    ARRAY(struct mapping)
    mappings; /* highest first, the order in which the kernel hands them out */
};

void space_deinit(struct space *space);
void space_copy(struct space *copy, const struct space *original);

/* Takes the mapping's references. */
void space_insert(struct space *space, struct mapping mapping);

struct mapping *space_find(const struct space *space, uint64_t address);
