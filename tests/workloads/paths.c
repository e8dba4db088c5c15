/* paths SECONDS: takes each of the 16,384 paths through 14 levels of left() and right() in turn.
 * A path ends in odd() if it has an odd number of right()s, and otherwise in even(). */
#include "burn.h"

enum {
    LEVELS = 14
};

void left(unsigned path, int level);
void right(unsigned path, int level);

INLINE void spin(void)
{
    for (int i = 0; i < 20000; i++)
        __asm__ volatile("");
}

FRAME void odd(void)
{
    spin();
}

FRAME void even(void)
{
    spin();
}

INLINE void descend(unsigned path, int level)
{
    if (level == LEVELS)
        (__builtin_parity(path) ? odd : even)();
    else
        (path >> level & 1 ? right : left)(path, level + 1);
}

FRAME void left(unsigned path, int level)
{
    descend(path, level);
}

FRAME void right(unsigned path, int level)
{
    descend(path, level);
}

int main(int argc, char **argv)
{
    int64_t length_ns = duration_ns(argc, argv);

    while (used_ns() < length_ns) {
        for (unsigned path = 0; path < 1U << LEVELS; path++)
            descend(path, 0);
    }
    return 0;
}
