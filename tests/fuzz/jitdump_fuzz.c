/* The input is a jitdump file. */
#include "fuzz.h"
#include "jit.h"

struct load {
    uint32_t id, size_bytes;
    uint64_t time_ns, ids[2], start, code_bytes, index;
    char name[24];
};

struct move {
    uint32_t id, size_bytes;
    uint64_t time_ns, ids[2], from, to, code_bytes, index;
};

static bool run(struct cursor input)
{
    return jit_read_growing(input, true);
}

static void sow(void)
{
    const struct {
        uint32_t header[10];
        struct load loads[3];
        struct move move;
    } dump = {
        {0x4a695444, 1, sizeof dump.header},
        {{0, sizeof(struct load), 1, {0}, 0x1000, 0x80, 1, "JS:*price /shop.js:3:15"},
         {0, sizeof(struct load), 2, {0}, 0x2000, 0x41, 2, "int a.B.c(int)"},
         {0, sizeof(struct load), 3, {0}, 0x1040, 0x80, 3, "stub"}},
        {1, sizeof(struct move), 4, {0}, 0x2000, 0x3000, 0x41, 2},
    };

    fuzz_sow(&dump, sizeof dump);
}

FUZZ_TARGET(jitdump, run, sow)
