/* What annotated.c inlines, in a file of its own so that lines come from two. */
#pragma once

#include "burn.h"

INLINE void spend(int64_t length_ns)
{
    burn_until(used_ns() + length_ns); /* line: spend */
}

INLINE void spend_deeper(int64_t length_ns)
{
    spend(length_ns); /* line: spend_deeper */
}
