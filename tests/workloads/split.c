/* split SECONDS: spends 60%, 30% and 10% of that at the ends of three call chains. */
#include "burn.h"

#define CYCLE_NS (100 * NS_PER_MS)

FRAME void sixty(int64_t start_ns)
{
    burn_until(start_ns + CYCLE_NS * 6 / 10);
}

FRAME void thirty(int64_t start_ns)
{
    burn_until(start_ns + CYCLE_NS * 9 / 10);
}

FRAME void ten(int64_t start_ns)
{
    burn_until(start_ns + CYCLE_NS);
}

FRAME void inner(int64_t start_ns)
{
    ten(start_ns);
}

FRAME void outer(int64_t start_ns)
{
    thirty(start_ns);
    inner(start_ns);
}

FRAME void cycle(int64_t start_ns)
{
    sixty(start_ns);
    outer(start_ns);
}

int main(int argc, char **argv)
{
    int64_t cycles = duration_ns(argc, argv) / CYCLE_NS, start_ns = used_ns();

    for (int64_t i = 0; i < cycles; i++)
        cycle(start_ns + i * CYCLE_NS);
    return 0;
}
