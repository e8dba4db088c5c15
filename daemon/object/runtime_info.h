/* What a language runtime has found out about an ELF file that holds it. */
#pragma once

#include "base/buffer.h"
#include "object/dwarf_lookup.h"
#include "object/elf.h"
#include "object/source.h"

/* It is the first member of the runtime's own struct, which points to nothing that must be freed.
 */
struct runtime_info {
    unsigned runtime;                       /* its id */
    size_t size_bytes;                      /* of that struct */
    const struct function_table *functions; /* may be NULL */
};

/* Reads the file directly. Gives NULL for most files. The caller frees it. */
typedef struct runtime_info *runtime_detector(Elf *elf, struct source file, const char *path);

struct function_range {
    uint64_t start, end;
};

/* A runtime's own table of names and lines. It comes before the file's symbols and DWARF. */
struct function_table {
    const char *name; /* as `symbols` shows it */
    bool (*covers)(const struct runtime_info *info, uint64_t address);

    /* These take an address that it covers. The first appends the function's name. */
    bool (*find)(const struct runtime_info *info, struct source file, uint64_t address,
                 struct function_range *range, struct buffer *name);
    void (*look_up)(const struct runtime_info *info, struct source file, uint64_t address,
                    struct dwarf_visitor visitor);
};

/* In these, `info` may be NULL. */
static inline bool runtime_info_covers(const struct runtime_info *info, uint64_t address)
{
    return info && info->functions && info->functions->covers(info, address);
}

static inline bool runtime_info_find(const struct runtime_info *info, struct source file,
                                     uint64_t address, struct function_range *range,
                                     struct buffer *name)
{
    return runtime_info_covers(info, address) &&
           info->functions->find(info, file, address, range, name);
}
