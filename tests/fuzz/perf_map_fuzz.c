/* The input is a perf map. */
#include "fuzz.h"
#include "jit.h"

static bool run(struct cursor input)
{
    return jit_read_growing(input, false);
}

static void sow(void)
{
    AUTO_BUFFER struct buffer nested = {0};

    FUZZ_SOW_BYTES("1000 80 JS:*price /srv/shop.js:3:15\n"
                   "1040 20 LazyCompile:~ file:///srv/a b.mjs:1\r\n"
                   "1000 80 JS:*price /srv/shop.js:3:15\n"
                   "2000 10 Script:^load node:fs:7:1\n");
    FUZZ_SOW_BYTES("0x00007f0000001000 0x0000000000000101 long shop.Orders.price(int)\n"
                   "0x00007f0000002000 0x0000000000000041 Interpreter\n");
    for (unsigned i = 0; i < 80; i++)
        buffer_printf(&nested, "%x %x f\n", 0x100 + i, 0x200 - 2 * i);
    fuzz_sow(nested.at, nested.count);
}

FUZZ_TARGET(perf_map, run, sow)
