/* Blobs of a file's code, as the store sees them: where they lie, and bytes that it never reads.
 */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"

struct kept_code {
    uint64_t start;
    uint32_t size_bytes;
    uint64_t sources; /* a fingerprint of the debug info that it was kept with */
    struct buffer packed;
};

typedef ARRAY(struct kept_code) kept_code_list;

void kept_code_list_deinit(kept_code_list *list);

/* In a list that is sorted by start. NULL if none holds the address. */
struct kept_code *kept_code_find(const kept_code_list *list, uint64_t address);
