#include "object/host.h"

#include "base/file.h"
#include "base/text.h"
#include "object/cpython.h"
#include "object/x86_64.h"

/* Nothing in a Go program says where its structs have what, except the code that uses them. */
static void read_go_config(struct host *host, Elf *elf, struct source file)
{
    enum {
        MOST_TRIED = 8192 /* the runtime comes first */
    };
    const struct go_table *table = &host->go.table;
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
    arch_read_go_offsets(code, sizeof code, &host->go.config.tls_offset, &host->go.config.m_curg);
    array_deinit(&layout.segments);
}

static bool read_hotspot(struct host *host, Elf *elf)
{
    static const char *const names[HOTSPOT_SYMBOL_COUNT] = {
        "gHotSpotVMStructs",
        "gHotSpotVMStructEntryArrayStride",
        "gHotSpotVMStructEntryTypeNameOffset",
        "gHotSpotVMStructEntryFieldNameOffset",
        "gHotSpotVMStructEntryOffsetOffset",
        "gHotSpotVMStructEntryAddressOffset",
        "gHotSpotVMTypes",
        "gHotSpotVMTypeEntryArrayStride",
        "gHotSpotVMTypeEntryTypeNameOffset",
        "gHotSpotVMTypeEntrySizeOffset",
    };

    elf_find_symbols(elf, names, HOTSPOT_SYMBOL_COUNT, host->hotspot);
    return host->hotspot[HOTSPOT_FIELDS];
}

bool host_has_v8_name(const char *name)
{
    return text_has_word("node nodejs", name) || text_starts_with(name, "libnode.so");
}

struct host *host_read(Elf *elf, struct source file, const char *path)
{
    const char *name = file_name_of(path);
    struct host host = {HOST_PYTHON};

    if (!error_dismiss(cpython_read(elf, file, path, &host.python)) && host.python.interpreters)
        return memory_copy(&host, sizeof host);
    if (go_table_load(&host.go.table, elf, file)) {
        host.kind = HOST_GO;
        read_go_config(&host, elf, file);
    } else if (text_starts_with(name, "libjvm.so") && read_hotspot(&host, elf)) {
        host.kind = HOST_HOTSPOT;
    } else if (host_has_v8_name(name)) {
        host.kind = HOST_V8;
    } else {
        return NULL;
    }
    return memory_copy(&host, sizeof host);
}
