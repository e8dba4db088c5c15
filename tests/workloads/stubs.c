/* stubs SECONDS: keeps calling an empty function in a library made of elsewhere.c.
 * Built with -DVDSO, it keeps reading the clock instead. */
#include "burn.h"

void nothing(void);

FRAME void caller(void)
{
    for (int i = 0; i < 100000; i++) {
#ifdef VDSO
        clock_ns(CLOCK_MONOTONIC);
#else
        nothing();
#endif
    }
}

int main(int argc, char **argv)
{
    int64_t deadline_ns = duration_ns(argc, argv);

    while (used_ns() < deadline_ns)
        caller();
    return 0;
}
