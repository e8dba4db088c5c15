/* What a JIT compiler says about the code that it makes, in a perf map or a jitdump file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/cursor.h"

enum {
    JIT_FINGERPRINT_BYTES = 32
};

/* Some bytes of code. Running code is patched here and there, so they need only be mostly the same.
 */
struct jit_fingerprint {
    uint8_t bytes[JIT_FINGERPRINT_BYTES];
};

bool jit_fingerprint_resembles(const struct jit_fingerprint *a, const struct jit_fingerprint *b);

struct jit_entry {
    uint64_t start;
    uint32_t size_bytes;
    uint32_t name;    /* an offset into `names`; of two entries, the later has the higher */
    int64_t since_ns; /* samples from before then may have run other code here */
};

struct jit_map {
    ARRAY(struct jit_entry) entries; /* by start, with no overlaps, up to `settled` */
    size_t settled;
    struct buffer names;
    bool has_times; /* its entries came with their own */
};

void jit_map_deinit(struct jit_map *map);
size_t jit_map_size_bytes(const struct jit_map *map);

/* Both add the whole entries that the input starts with, and return how many bytes of the file
 * those take, which can be more than were given. `at_start` says that the input is the file's
 * start. */
uint64_t jit_map_add_lines(struct jit_map *map, struct cursor input);
uint64_t jit_map_add_records(struct jit_map *map, struct cursor input, bool at_start);

/* Must follow additions. Later entries win, and unless they have a time of their own, one that took
 * another's place counts only from `written_ns` on. */
void jit_map_settle(struct jit_map *map, int64_t written_ns);

const struct jit_entry *jit_map_find(const struct jit_map *map, uint64_t address);

static inline const char *jit_map_name(const struct jit_map *map, const struct jit_entry *entry)
{
    return (const char *)map->names.at + entry->name;
}
