/* Finds Go's table in a file. Two of the addresses that it counts from are only in the runtime's
 * struct moduledata, which has no symbol once the file is stripped: it is known by what it points
 * to.
 */
#include "object/relocations.h"
#include "runtime/go/go_table.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

struct header {
    uint32_t magic;
    uint8_t zeros[2], instruction_bytes, pointer_bytes;
    uint64_t function_count, file_count, unused;
    uint64_t names, units, files, values, functions;
};

/* The words of struct moduledata. Where `gofunc` is differs from version to version. */
enum {
    MODULE_HEADER = 0,
    MODULE_NAMES = 1,
    MODULE_TEXT = 22,
    MODULE_FIRST_GOFUNC = 38,
    MODULE_WORDS = 48,
};

struct search {
    struct source file;
    struct elf_layout layout;
    relocation_list relocations;
};

static void search_deinit(struct search *search)
{
    array_deinit(&search->layout.segments);
    array_deinit(&search->relocations);
}

/* 0 if the address is not in the file. */
static uint64_t offset_of(const struct search *search, uint64_t address)
{
    const struct elf_segment *segment = elf_segment_at(&search->layout, address);

    return segment ? segment->offset + address - segment->address : 0;
}

/* In a position-independent file, a pointer may be only in its relocation. */
static uint64_t word_of(const struct search *search, const GElf_Shdr *section, const Elf_Data *data,
                        size_t index)
{
    uint64_t address = section->sh_addr + index * sizeof(uint64_t), word = 0;
    const struct relocation *relocation =
        relocations_find(&search->relocations, address, address + 1);

    if (relocation)
        return relocation->value + (uint64_t)relocation->addend;
    if ((index + 1) * sizeof word <= data->d_size)
        memcpy(&word, (const uint8_t *)data->d_buf + index * sizeof word, sizeof word);
    return word;
}

/* With the right place, each function's first inlined call has a name that starts after another's
 * end.
 */
static bool has_right_function_data(const struct go_table *table, struct source file)
{
    enum {
        ENOUGH = 16,
        MOST_TRIED = 2000
    };
    struct go_function function;
    struct go_inlined inlined;
    int right = 0;

    for (uint32_t i = 0; i < table->function_count && i < MOST_TRIED && right < ENOUGH; i++) {
        char around[2] = {1, 0};

        if (!go_table_function_at(table, file, i, &function) || function.inline_tree == UINT32_MAX)
            continue;
        if (!go_table_read_inlined(table, file, &function, 0, &inlined))
            return false;
        if (inlined.name == 0)
            continue;
        file.read(file.context, table->names + inlined.name - 1, around, sizeof around);
        if (inlined.name >= table->units - table->names || around[0] || !around[1])
            return false;
        right++;
    }
    return right == ENOUGH;
}

static bool load_from_module(struct go_table *table, const struct search *search,
                             const uint64_t *module)
{
    uint64_t start = offset_of(search, module[MODULE_HEADER]);
    struct source file = search->file;
    struct header header = {0};
    uint32_t text_bytes = 0;

    file.read(file.context, start, &header, sizeof header);
    if ((header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) ||
        header.pointer_bytes != sizeof(uint64_t) || header.function_count - 1 >= UINT32_MAX / 8 ||
        module[MODULE_NAMES] != module[MODULE_HEADER] + header.names)
        return false;

    file.read(file.context,
              start + header.functions + header.function_count * 2 * sizeof text_bytes, &text_bytes,
              sizeof text_bytes);
    *table = (struct go_table){
        .has_start_lines = header.magic == MAGIC_1_20,
        .function_count = (uint32_t)header.function_count,
        .text_start = module[MODULE_TEXT],
        .text_end = module[MODULE_TEXT] + text_bytes,
        .names = start + header.names,
        .units = start + header.units,
        .files = start + header.files,
        .values = start + header.values,
        .functions = start + header.functions,
    };
    for (size_t word = MODULE_FIRST_GOFUNC; word < MODULE_WORDS; word++) {
        table->function_data = offset_of(search, module[word]);
        if (has_right_function_data(table, file))
            return true;
    }
    table->function_data = 0;
    return true;
}

static bool search_section(struct go_table *table, const struct search *search, Elf *elf,
                           const char *name)
{
    enum {
        FARTHEST_NAMES = 256 /* they come right after the header */
    };
    GElf_Shdr header;
    Elf_Scn *section = elf_find_section(elf, name, &header);
    const Elf_Data *data =
        section && header.sh_size <= ELF_MAX_SECTION_BYTES ? elf_getdata(section, NULL) : NULL;
    uint64_t module[MODULE_WORDS] = {0};

    for (size_t i = 0; data && data->d_buf && i < data->d_size / sizeof(uint64_t); i++) {
        module[MODULE_HEADER] = module[MODULE_NAMES];
        module[MODULE_NAMES] = word_of(search, &header, data, i);
        if (module[MODULE_NAMES] - module[MODULE_HEADER] - sizeof(struct header) > FARTHEST_NAMES ||
            !offset_of(search, module[MODULE_HEADER]))
            continue;
        for (size_t word = MODULE_NAMES + 1; word < MODULE_WORDS; word++)
            module[word] = word_of(search, &header, data, i - 1 + word);
        if (load_from_module(table, search, module))
            return true;
    }
    return false;
}

bool go_table_load(struct go_table *table, Elf *elf, struct source file)
{
    CLEANUP(search_deinit) struct search search = {file};

    if (!elf_find_section(elf, ".noptrdata", &(GElf_Shdr){0}))
        return false;
    elf_read_layout(elf, &search.layout);
    relocations_load(&search.relocations, elf, 0);
    return search.layout.native && (search_section(table, &search, elf, ".go.module") ||
                                    search_section(table, &search, elf, ".noptrdata"));
}
