/* named SECONDS: burns that long on one line, two inlined calls deep in a static function.
 * -DHOT=NAME names that function. Tests find the lines by their "line:" comments. */
#include "burn.h"

#ifndef HOT
#define HOT hot
#endif

/* Defined in elsewhere.c. */
void elsewhere(int64_t length_ns);

INLINE void inner(void)
{
    __asm__ volatile(".rept 1000; nop; .endr"); /* line: inner */
}

INLINE void middle(void)
{
    for (int i = 0; i < 2000; i++)
        inner(); /* line: middle */
}

/* Never runs. With -rdynamic, it is the last name that a stripped file has before the hot code. */
FRAME int neighbour(int value)
{
    return value + 1;
}

static FRAME void HOT(int64_t length_ns)
{
    int64_t deadline_ns = used_ns() + length_ns;

    while (used_ns() < deadline_ns)
        middle(); /* line: hot */
}

int main(int argc, char **argv)
{
    int64_t length_ns = duration_ns(argc, argv);

    HOT(length_ns); /* line: main */
#ifdef WITH_ELSEWHERE
    elsewhere(length_ns);
#endif
    return 0;
}
