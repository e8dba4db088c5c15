/* What reading x86-64 code takes: register numbers, PLT entries and a few instruction patterns. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* As DWARF numbers them. */
enum {
    REGISTER_RESULT = 0,
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_PC = 16,
    REGISTER_COUNT,

    /* A bit for each that a step by frame pointer or frame size leaves unknown. */
    REGISTERS_BEYOND_THE_CHAIN =
        (1 << REGISTER_COUNT) - 1 - (1 << REGISTER_FP | 1 << REGISTER_SP | 1 << REGISTER_PC),
};

enum {
    ARCH_ELF_MACHINE = EM_X86_64,
    ARCH_RELOCATION_JUMP_SLOT = R_X86_64_JUMP_SLOT,
    ARCH_RELOCATION_GLOBAL = R_X86_64_GLOB_DAT,
    ARCH_RELOCATION_INDIRECT = R_X86_64_IRELATIVE,
    ARCH_PLT_STEP_BYTES = 8,
    ARCH_PLT_ENTRY_BYTES = 16,
    ARCH_LOOK_BACK_BYTES = 40,
};

/* If a PLT entry starts here, gives the address of the GOT slot that it jumps through. */
bool arch_plt_slot(const uint8_t *code, size_t size_bytes, uint64_t address, uint64_t *slot);

/* The bytes that end at some address. */
struct code_before {
    uint8_t bytes[ARCH_LOOK_BACK_BYTES];
    uint64_t end;
};

/* Whether they end in a call. `target` is 0 unless the call is direct. */
bool arch_ends_in_call(const struct code_before *code, uint64_t *target);

/* Whether they end with, or just after, the system call that makes a thread. */
bool arch_ends_in_clone(const struct code_before *code);

/* From the start of Go's runtime.systemstack: where a thread keeps its running goroutine, and where
 * struct m has `curg`. Each stays 0 if the code is not as expected. */
void arch_read_go_offsets(const uint8_t *code, size_t size_bytes, int32_t *tls_offset,
                          uint32_t *m_curg);
