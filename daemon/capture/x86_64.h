/* Where an x86-64 system call keeps its arguments, by DWARF's numbers for the registers. */
#pragma once

enum {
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
