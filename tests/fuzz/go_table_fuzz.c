/* The input is a Go program. */
#include "fuzz.h"
#include "runtime/go/go_info.h"
#include "runtime/runtime.h"

enum {
    MOST_LOOKED_UP = 20
};

static void note_inlining(void *has_inlined, uint64_t address,
                          const struct source_position *positions, size_t count)
{
    assert(count > 0);
    for (size_t i = 0; i < count; i++) {
        fuzz_read_string(positions[i].function);
        fuzz_read_string(positions[i].file);
    }
    *(bool *)has_inlined |= count > 1 && positions[0].file;
}

static bool run(struct cursor input)
{
    static int fd = -1;
    struct buffer bytes = {(uint8_t *)input.at, input.left};
    struct source file = source_of_buffer(&bytes);
    struct go_function function;
    bool has_inlined = false;

    fuzz_fill_file(&fd, input);

    AUTO_ELF Elf *elf = elf_open(fd);
    AUTO_FREE struct runtime_info *runtime = elf ? runtime_detect(elf, file, "/program") : NULL;
    if (!runtime || runtime->runtime != RUNTIME_GO)
        return false;

    const struct go_info *info = (const struct go_info *)runtime;
    const struct go_table *table = &info->table;
    for (uint32_t i = 0; i < table->function_count && i < MOST_LOOKED_UP; i++) {
        if (go_table_function_at(table, file, i, &function)) {
            go_table_value(table, file, &function, function.frame_sizes, function.end - 1);
            go_table_look_up(table, file, function.start + i,
                             (struct dwarf_visitor){note_inlining, &has_inlined});
        }
    }
    return has_inlined && info->config.m_curg;
}

static void sow(void)
{
    fuzz_sow_sample("go118");
    fuzz_sow_sample("go120");
}

FUZZ_TARGET(go_table, run, sow)
