/* many_stacks SECONDS: takes random paths through a thousand functions, each of which calls one of
 * four others. There are a million paths, so nearly every sample has a stack of its own. */
#include "burn.h"

enum {
    FUNCTIONS = 1000,
    LEVELS = 15,
    FORKS = 10
};

typedef void step(uint32_t path, int level);
static step *const steps[FUNCTIONS];

/* A macro, since an inlined function would be a frame too. */
#define GO_ON(from, path, level)                                                        \
    if ((level) < LEVELS)                                                               \
        steps[((from)*31 + (path) % 4 * 251 + 1) % FUNCTIONS]((path) / 4, (level) + 1); \
    for (int i = 0; (level) == LEVELS && i < 20000; i++)                                \
    __asm__ volatile("")

/* clang-format off */
#define TEN(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) X(n##8) X(n##9)
#define HUNDRED(X, n) TEN(X, n##0) TEN(X, n##1) TEN(X, n##2) TEN(X, n##3) TEN(X, n##4) \
                      TEN(X, n##5) TEN(X, n##6) TEN(X, n##7) TEN(X, n##8) TEN(X, n##9)
#define ALL(X) HUNDRED(X, 10) HUNDRED(X, 11) HUNDRED(X, 12) HUNDRED(X, 13) HUNDRED(X, 14) \
               HUNDRED(X, 15) HUNDRED(X, 16) HUNDRED(X, 17) HUNDRED(X, 18) HUNDRED(X, 19)
#define DEFINE(n) static void step_##n(uint32_t path, int level) { GO_ON(n, path, level); }
#define LIST(n) step_##n,

ALL(DEFINE)
static step *const steps[FUNCTIONS] = {ALL(LIST)};
/* clang-format on */

int main(int argc, char **argv)
{
    int64_t length_ns = duration_ns(argc, argv);

    srandom((unsigned)clock_ns(CLOCK_REALTIME));
    while (used_ns() < length_ns) {
        for (int i = 0; i < 1000; i++)
            steps[0]((uint32_t)random() % (1U << 2 * FORKS), 0);
    }
    return 0;
}
