/* The input is a .debug_line section. */
#include "fuzz.h"
#include "object/line_program.h"

static void count_stretch(void *count, const struct line_stretch *stretch)
{
    assert(stretch->start < stretch->end);
    ++*(size_t *)count;
}

static bool run(struct cursor input)
{
    AUTO_ARRAY md5_list checksums = {0};
    size_t stretches = 0;

    line_program_checksums(input, &checksums);
    array_each (md5, &checksums)
        assert(!*md5 || (*md5 >= input.at && *md5 + LINE_MD5_BYTES <= input.at + input.left));
    return line_program_run(input, count_stretch, &stretches) && stretches > 0;
}

static void sow(void)
{
    fuzz_sow_section("dwarf4", ".debug_line");
    fuzz_sow_section("dwarf5", ".debug_line");
}

FUZZ_TARGET(line_program, run, sow)
