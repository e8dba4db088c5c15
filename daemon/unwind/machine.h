/* One frame's registers over a copy of the stack, and the step from it to its caller. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "object/cfi.h"
#include "object/x86_64.h"

struct stack_copy {
    uint64_t address;
    const uint8_t *bytes;
    size_t size_bytes;
};

struct machine {
    struct stack_copy stack;
    uint64_t registers[REGISTER_COUNT];
    uint32_t unknown;        /* a bit for each register */
    uint64_t missed_address; /* of the last read outside the copy */
};

static inline bool machine_load(struct machine *machine, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - machine->stack.address;

    if (offset >= machine->stack.size_bytes || machine->stack.size_bytes - offset < sizeof *value) {
        machine->missed_address = address;
        return false;
    }
    memcpy(value, machine->stack.bytes + offset, sizeof *value);
    return true;
}

static inline bool machine_get(const struct machine *machine, uint64_t number, uint64_t *value)
{
    if (number >= REGISTER_COUNT || (machine->unknown >> number & 1))
        return false;
    *value = machine->registers[number];
    return true;
}

enum step {
    STEP_TO_CALLER,
    STEP_AT_ROOT,
    STEP_OFF_THE_COPY,
    STEP_FAILED
};

enum step machine_step(struct machine *machine, const struct cfi_row *row);
