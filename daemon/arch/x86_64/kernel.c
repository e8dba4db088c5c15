/* How Linux on x86-64 passes registers, and what it calls its entry points. */
#include "arch/arch.h"

#include <asm/perf_regs.h>
#include <string.h>

#include "base/text.h"

unsigned arch_argument_register(unsigned index)
{
    static const unsigned char registers[ARCH_SYSCALL_ARGUMENTS] = {5, 4, 1, 10, 8, 9};

    return registers[index];
}

unsigned arch_perf_register(unsigned dwarf_number)
{
    static const unsigned char registers[REGISTER_COUNT] = {
        PERF_REG_X86_AX,  PERF_REG_X86_DX,  PERF_REG_X86_CX,  PERF_REG_X86_BX,  PERF_REG_X86_SI,
        PERF_REG_X86_DI,  PERF_REG_X86_BP,  PERF_REG_X86_SP,  PERF_REG_X86_R8,  PERF_REG_X86_R9,
        PERF_REG_X86_R10, PERF_REG_X86_R11, PERF_REG_X86_R12, PERF_REG_X86_R13, PERF_REG_X86_R14,
        PERF_REG_X86_R15, PERF_REG_X86_IP};

    return registers[dwarf_number];
}

enum kernel_entry arch_kernel_entry(const char *function, struct buffer *name)
{
    static const struct {
        const char *prefix;
        enum kernel_entry way;
        bool names_it;
    } entries[] = {
        {"asm_sysvec_", ENTRY_INTERRUPT},
        {"asm_common_interrupt", ENTRY_INTERRUPT},
        {"asm_spurious_interrupt", ENTRY_INTERRUPT},
        {"asm_exc_nmi", ENTRY_INTERRUPT},
        {"sysvec_", ENTRY_INTERRUPT},
        {"common_interrupt", ENTRY_INTERRUPT},
        {"xen_pv_evtchn_do_upcall", ENTRY_INTERRUPT},
        {"asm_exc_", ENTRY_EXCEPTION, true},
        {"exc_", ENTRY_EXCEPTION, true},
        {"__x64_sys_", ENTRY_SYSCALL, true},
        {"__se_sys_", ENTRY_SYSCALL, true},
        {"__do_sys_", ENTRY_SYSCALL, true},
        {"__ia32_sys_", ENTRY_SYSCALL, true},
        {"__ia32_compat_sys_", ENTRY_SYSCALL, true},
        {"entry_SYS", ENTRY_SYSCALL},
        {"asm_int80_emulation", ENTRY_SYSCALL},
        {"do_syscall_64", ENTRY_SYSCALL},
    };

    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        if (!text_starts_with(function, entries[i].prefix))
            continue;
        if (entries[i].names_it)
            buffer_printf(name, "%s", function + strlen(entries[i].prefix));
        return entries[i].way;
    }
    return ENTRY_NONE;
}

bool arch_is_pmu_function(const char *function)
{
    return text_starts_with_any(function,
                                TEXTS("x86_pmu_", "intel_pmu_", "__intel_pmu", "amd_pmu_"));
}
