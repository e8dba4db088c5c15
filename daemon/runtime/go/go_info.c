#include "runtime/go/go_info.h"

#include "runtime/table.h"

#include ARCH_PART

static const struct go_table *table_of(const struct runtime_info *info)
{
    return &((const struct go_info *)info)->table;
}

static bool covers(const struct runtime_info *info, uint64_t address)
{
    return go_table_covers(table_of(info), address);
}

static bool find(const struct runtime_info *info, struct source file, uint64_t address,
                 struct function_range *range, struct buffer *name)
{
    struct go_function function;

    if (!go_table_find(table_of(info), file, address, &function))
        return false;
    *range = (struct function_range){function.start, function.end};
    return go_table_read_name(table_of(info), file, function.name, name);
}

static void look_up(const struct runtime_info *info, struct source file, uint64_t address,
                    struct dwarf_visitor visitor)
{
    go_table_look_up(table_of(info), file, address, visitor);
}

static const struct function_table functions = {
    .name = "gopclntab", .covers = covers, .find = find, .look_up = look_up};

/* Nothing in a Go program says where its structs have what, except the code that uses them. */
static void read_config(struct go_info *info, Elf *elf, struct source file)
{
    enum {
        MOST_TRIED = 8192 /* the runtime comes first */
    };
    const struct go_table *table = &info->table;
    AUTO_BUFFER struct buffer name = {0};
    struct go_function function;
    struct elf_layout layout;
    uint8_t code[96] = {0};

    elf_read_layout(elf, &layout);
    for (uint32_t i = 0; i < table->function_count && i < MOST_TRIED; i++, name.count = 0) {
        const struct elf_segment *segment;

        if (go_table_function_at(table, file, i, &function) && (function.flags & GO_WRITES_SP) &&
            go_table_read_name(table, file, function.name, &name) &&
            strcmp(buffer_string(&name), "runtime.systemstack") == 0 &&
            (segment = elf_segment_at(&layout, function.start))) {
            file.read(file.context, segment->offset + function.start - segment->address, code,
                      sizeof code);
            break;
        }
    }
    go_read_offsets(code, sizeof code, &info->config.tls_offset, &info->config.m_curg);
    array_deinit(&layout.segments);
}

struct error *go_info_detect(Elf *elf, struct source file, const char *path,
                             struct runtime_info **info)
{
    struct go_info found = {.base = {RUNTIME_GO, sizeof found, &functions}};

    if (go_table_load(&found.table, elf, file)) {
        read_config(&found, elf, file);
        *info = memory_copy(&found, sizeof found);
    }
    return NULL;
}
