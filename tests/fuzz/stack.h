/* A frame to unwind from, whose registers and stack words all point into its stack. */
#pragma once

#include "unwind/cfi_step.h"

static inline struct machine stack_machine(void)
{
    enum {
        ADDRESS = 0x7000,
        WORDS = 64
    };
    static uint64_t words[WORDS];
    struct machine machine = {{ADDRESS, (const uint8_t *)words, sizeof words},
                              .unknown = 1 << REGISTER_RESULT};

    for (size_t i = 0; i < WORDS; i++)
        words[i] = ADDRESS + (i + 3) * sizeof *words;
    memcpy(machine.registers, words, sizeof machine.registers);
    return machine;
}
