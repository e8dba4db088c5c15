/* mangled SECONDS: burns that long at the end of a chain of functions with awkward symbols. */
#include "burn.h"

namespace shop
{
template <typename Item, int size> struct Shelf {
    __attribute__((always_inline)) void dust(Item) const
    {
        __asm__ volatile(".rept 1000; nop; .endr"); /* line: dust */
    }

    FRAME void operator()(int64_t deadline_ns) const
    {
        while (used_ns() < deadline_ns) {
            for (int i = 0; i < 2000; i++)
                dust(Item()); /* line: operator */
        }
    }
};

template <typename Action> FRAME int apply(Action action)
{
    action();
    return 0;
}
} // namespace shop

FRAME void promoted(int64_t deadline_ns) __asm__("_Z8promotedl.llvm.123456789");
FRAME void garbled(int64_t deadline_ns) __asm__("_Z999garbled");

void promoted(int64_t deadline_ns)
{
    shop::apply([=]() FRAME { shop::Shelf<char, 3>()(deadline_ns); });
}

void garbled(int64_t deadline_ns)
{
    promoted(deadline_ns);
}

__attribute__((cold)) FRAME void seldom(int64_t deadline_ns)
{
    garbled(deadline_ns);
}

/* gcc moves the call of a cold function out, into parted.cold. */
FRAME void parted(int64_t deadline_ns)
{
    if (deadline_ns > 0)
        seldom(deadline_ns);
    used_ns();
}

int main(int argc, char **argv)
{
    parted(duration_ns(argc, argv));
    return 0;
}
