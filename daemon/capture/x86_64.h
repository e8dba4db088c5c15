/* The registers of x86-64, by DWARF's numbers: where a system call keeps its arguments, and what
 * perf calls them. */
#pragma once

#include <asm/perf_regs.h>

enum {
    ARCH_DWARF_RESULT = 0,
    ARCH_DWARF_SP = 7,
    ARCH_DWARF_PC = 16,
    ARCH_DWARF_REGISTERS,
    ARCH_SYSCALL_ARGUMENTS = 6
};

static inline unsigned arch_argument_register(unsigned index)
{
    static const unsigned char registers[ARCH_SYSCALL_ARGUMENTS] = {5, 4, 1, 10, 8, 9};

    return registers[index];
}

static inline unsigned arch_perf_register(unsigned dwarf_number)
{
    static const unsigned char registers[ARCH_DWARF_REGISTERS] = {
        PERF_REG_X86_AX,  PERF_REG_X86_DX,  PERF_REG_X86_CX,  PERF_REG_X86_BX,  PERF_REG_X86_SI,
        PERF_REG_X86_DI,  PERF_REG_X86_BP,  PERF_REG_X86_SP,  PERF_REG_X86_R8,  PERF_REG_X86_R9,
        PERF_REG_X86_R10, PERF_REG_X86_R11, PERF_REG_X86_R12, PERF_REG_X86_R13, PERF_REG_X86_R14,
        PERF_REG_X86_R15, PERF_REG_X86_IP};

    return registers[dwarf_number];
}
