/* The input is a DWARF expression. */
#include "fuzz.h"
#include "stack.h"
#include "unwind/expression.h"

static bool run(struct cursor input)
{
    struct machine machine = stack_machine();
    uint64_t alone, on_top;
    bool needs_nothing = expression_evaluate(&machine, input, NULL, &alone);
    bool works = expression_evaluate(&machine, input, &machine.stack.address, &on_top);

    assert(!needs_nothing || !works || alone == on_top);
    return works;
}

static void sow(void)
{
    FUZZ_SOW_BYTES("\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22"); /* a PLT entry's */
    FUZZ_SOW_BYTES("\x77\xa0\x01\x06");                             /* a signal frame's */
    FUZZ_SOW_BYTES("\x38\x1c\x0d\xe0\xff\xff\xff\x1a\x23\x10");     /* a realigned stack's */
}

FUZZ_TARGET(expression, run, sow)
