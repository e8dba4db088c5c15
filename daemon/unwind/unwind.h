/* Turns a thread's registers and a copy of its stack into frames. A caller is never invented: where
 * the evidence ends, the walk stops and says why. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "process/processes.h"
#include "protocol/cuts.h"
#include "unwind/machine.h"

enum {
    UNWIND_MAX_DEPTH = 2048
};

struct unwind_input {
    struct process *process;
    const struct sighting *sighting;
    const uint64_t *registers;
    uint32_t unknown_registers; /* a bit for each */
    struct stack_copy stack;
    bool stack_goes_on;  /* above the copy */
    uint64_t initial_sp; /* with which the program started */
    enum cut leaf_only;  /* a reason, known beforehand, not to go past the leaf */
};

struct unwound_frame {
    struct location location; /* for a caller, of the last byte of its call */
    bool inferred;
};

struct unwound {
    const struct unwound_frame *frames; /* leaf first; valid until the next walk or event */
    size_t depth;
    enum cut cut;
};

struct unwinder;

struct unwinder *unwinder_create(struct processes *processes);
void unwinder_destroy(struct unwinder *unwinder);

struct unwound unwinder_walk(struct unwinder *unwinder, const struct unwind_input *input);
