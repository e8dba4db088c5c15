/* throws SECONDS: throws exceptions through a frame with a destructor, and catches them. */
#include "burn.h"

struct Guard {
    ~Guard()
    {
        __asm__ volatile("");
    }
};

extern "C" {

FRAME void thrower()
{
    throw 1;
}

FRAME void guarded()
{
    Guard guard;

    thrower();
}

FRAME void catcher()
{
    try {
        guarded();
    } catch (int) {
    }
}
}

int main(int argc, char **argv)
{
    int64_t length_ns = duration_ns(argc, argv);

    while (used_ns() < length_ns) {
        for (int i = 0; i < 100; i++)
            catcher();
    }
    return 0;
}
