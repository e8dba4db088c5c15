/* A library whose code can run at any address. Builds that differ in -DHOT have the same layout. */
#include "burn.h"

#ifndef HOT
#define HOT hot
#endif

static FRAME void HOT(long count)
{
    while (count--)
        __asm__ volatile("");
}

void count_down(long count)
{
    HOT(count);
}
