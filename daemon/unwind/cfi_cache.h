/* Remembers what the unwinder needs to know about each address that it has met, so that a file is
 * read only the first time. The cache is emptied whenever it outgrows its budget. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/pool.h"
#include "base/table.h"
#include "object/object.h"

struct cfi_cache {
    struct table known;
    struct pool rows; /* most addresses share a few thousand rows */
    struct buffer scratch;
};

struct site {
    enum cfi_result result;
    const struct cfi_row *row; /* if found; valid until the next look-up */
    bool follows_call;         /* only looked for at return addresses */
};

void cfi_cache_init(struct cfi_cache *cfi_cache);
void cfi_cache_deinit(struct cfi_cache *cfi_cache);

/* For a return address, `address` is the byte before it. */
struct site cfi_cache_get(struct cfi_cache *cfi_cache, struct object *object, uint64_t address,
                          bool is_return);
