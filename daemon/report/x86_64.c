#include "report/x86_64.h"

#include <string.h>

#include "base/text.h"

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
