/* Turns addresses into a dictionary's frames. An address is named when it is first seen, while its
 * file is still what the process ran. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/table.h"
#include "profile/dictionary.h"
#include "symbol/kallsyms.h"
#include "symbol/symbolizer.h"
#include "unwind/unwind.h"

enum {
    NAMER_TRAILS = 4,
    NAMER_TRAIL_DEPTH = 256
};

/* The outer frames of a recent stack, root first. A thread's next stack mostly starts the same way.
 */
struct trail {
    uint32_t base; /* the stack that they stand on */
    uint32_t depth;
    struct trail_step {
        uint64_t address;
        uint32_t object;
        uint32_t stack;
        uint32_t sightings;
    } steps[NAMER_TRAIL_DEPTH];
};

struct namer {
    struct dictionary *dictionary;
    struct kallsyms *kallsyms;
    struct symbolizer *symbolizer; /* hears of each new user address; may be NULL */
    char kernel_identity[32];
    struct table user_frames, kernel_frames;
    struct trail trails[NAMER_TRAILS];
    size_t next_trail;
    struct buffer name;
};

void namer_init(struct namer *namer, struct dictionary *dictionary, struct kallsyms *kallsyms,
                struct symbolizer *symbolizer, uint64_t boot);
void namer_deinit(struct namer *namer);
size_t namer_size_bytes(const struct namer *namer);

/* For when the dictionary has been emptied, and when the kernel's symbols have changed. */
void namer_forget_all(struct namer *namer);
void namer_forget_kernel(struct namer *namer);

/* Both put frames, given leaf first, on top of a stack. */
uint32_t namer_add_user(struct namer *namer, uint32_t stack, const struct unwound *unwound,
                        struct viewers viewers);
uint32_t namer_add_kernel(struct namer *namer, uint32_t stack, const uint64_t *addresses,
                          size_t depth, int64_t now_ns);

/* The same for names that /proc gave, one a line. */
uint32_t namer_add_kernel_names(struct namer *namer, uint32_t stack, const char *names);
