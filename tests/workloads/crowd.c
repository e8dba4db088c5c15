/* crowd SECONDS: of 200 small functions, f100 to f299, only f237 runs. */
#include "burn.h"

#define ONE(number)                      \
    FRAME void f##number(void)           \
    {                                    \
        for (int i = 0; i < 200000; i++) \
            __asm__ volatile("");        \
    }
/* clang-format off */
#define TEN(prefix) \
    ONE(prefix##0) ONE(prefix##1) ONE(prefix##2) ONE(prefix##3) ONE(prefix##4) \
    ONE(prefix##5) ONE(prefix##6) ONE(prefix##7) ONE(prefix##8) ONE(prefix##9)
#define HUNDRED(prefix) \
    TEN(prefix##0) TEN(prefix##1) TEN(prefix##2) TEN(prefix##3) TEN(prefix##4) \
    TEN(prefix##5) TEN(prefix##6) TEN(prefix##7) TEN(prefix##8) TEN(prefix##9)
/* clang-format on */

HUNDRED(1)
HUNDRED(2)

int main(int argc, char **argv)
{
    int64_t deadline_ns = duration_ns(argc, argv);

    while (used_ns() < deadline_ns)
        f237();
    return 0;
}
