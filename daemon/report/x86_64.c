#include "report/x86_64.h"

#include <string.h>

#include "base/text.h"

enum way_in arch_way_in(const char *function, struct buffer *name)
{
    static const struct {
        const char *prefix;
        enum way_in way;
        bool names_it;
    } entries[] = {
        {"asm_sysvec_", WAY_INTERRUPT},
        {"asm_common_interrupt", WAY_INTERRUPT},
        {"asm_spurious_interrupt", WAY_INTERRUPT},
        {"asm_exc_nmi", WAY_INTERRUPT},
        {"sysvec_", WAY_INTERRUPT},
        {"common_interrupt", WAY_INTERRUPT},
        {"xen_pv_evtchn_do_upcall", WAY_INTERRUPT},
        {"asm_exc_", WAY_EXCEPTION, true},
        {"exc_", WAY_EXCEPTION, true},
        {"__x64_sys_", WAY_SYSCALL, true},
        {"__se_sys_", WAY_SYSCALL, true},
        {"__do_sys_", WAY_SYSCALL, true},
        {"__ia32_sys_", WAY_SYSCALL, true},
        {"__ia32_compat_sys_", WAY_SYSCALL, true},
        {"entry_SYS", WAY_SYSCALL},
        {"asm_int80_emulation", WAY_SYSCALL},
        {"do_syscall_64", WAY_SYSCALL},
    };

    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        if (!text_starts_with(function, entries[i].prefix))
            continue;
        if (entries[i].names_it)
            buffer_printf(name, "%s", function + strlen(entries[i].prefix));
        return entries[i].way;
    }
    return WAY_NONE;
}
