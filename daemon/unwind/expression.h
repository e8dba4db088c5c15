/* DWARF expressions, as far as unwind rules use them: in PLTs, signal frames, realigned stacks and
 * hand-written assembly. There are no branches, so every expression ends. */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"

/* `initial`, if given, starts on the expression's stack. */
bool expression_evaluate(struct machine *machine, struct cursor code, const uint64_t *initial,
                         uint64_t *result);
