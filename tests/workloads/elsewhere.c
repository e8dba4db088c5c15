/* A second object for named.c, or a library for stubs.c. */
#include "burn.h"

INLINE void far_inner(void)
{
    __asm__ volatile(".rept 1000; nop; .endr"); /* line: far_inner */
}

/* Once --gc-sections has dropped it, its debug info claims the first 64 KiB of a PIE. */
FRAME void dropped(void)
{
    far_inner();
    __asm__ volatile(".rept 65536; nop; .endr");
}

FRAME void elsewhere(int64_t length_ns)
{
    int64_t deadline_ns = used_ns() + length_ns;

    while (used_ns() < deadline_ns) {
        for (int i = 0; i < 2000; i++)
            far_inner(); /* line: elsewhere */
    }
}

FRAME void nothing(void)
{
}
