/* The input is an ELF file, of which this reads what the daemon itself does: headers, notes, links,
 * symbols, the PLT, the index of unwind rules and CPython's version. */
#include "fuzz.h"
#include "object/cfi.h"
#include "object/debug_refs.h"
#include "object/symtab.h"
#include "runtime/runtime.h"

enum {
    MOST_LOOKED_UP = 32
};

static bool look_up(const struct symtab *symtab, const struct cfi *cfi, struct source file,
                    uint64_t address)
{
    AUTO_BUFFER struct buffer name = {0}, row = {0};
    struct cfi_range range;

    if (cfi_find_range(cfi, file, address, &range) == CFI_FOUND)
        assert(range.start <= address && address < range.end);

    const struct symbol *symbol = symtab_find(symtab, address, range.start);
    return symbol && symtab_read_name(symtab, symbol, file, &name) &&
           cfi_find_row(cfi, file, address, &row) == CFI_FOUND;
}

static bool read_tables(Elf *elf, struct source file)
{
    CLEANUP(symtab_deinit) struct symtab symtab;
    CLEANUP(cfi_deinit) struct cfi cfi;
    struct elf_layout layout;
    uint64_t address = 0;

    elf_read_layout(elf, &layout);
    symtab_load(&symtab, elf, file);
    symtab_sort(&symtab);
    cfi_load(&cfi, elf, &layout, file);
    elf_code_address(&layout, 0x400, &address);

    bool found = look_up(&symtab, &cfi, file, address);
    for (size_t i = 0; i < symtab.symbols.count && i < MOST_LOOKED_UP; i++)
        found |= look_up(&symtab, &cfi, file, symtab.symbols.at[i].start + i % 4);
    array_deinit(&layout.segments);
    return found;
}

static bool run(struct cursor input)
{
    static int fd = -1;
    char identity[ELF_IDENTITY_SIZE];
    struct debug_refs refs;

    fuzz_fill_file(&fd, input);

    AUTO_ELF Elf *elf = elf_open(fd);
    if (!elf)
        return false;
    elf_read_identity(elf, fd, identity);
    debug_refs_read(elf, &refs);
    assert(*identity && strlen(refs.link) < sizeof refs.link &&
           strlen(refs.shared_path) < sizeof refs.shared_path);

    AUTO_FREE struct runtime_info *runtime =
        runtime_detect(elf, source_of_fd(&fd), "/lib/libjvm.so");
    return read_tables(elf, source_of_fd(&fd)) || runtime;
}

static void sow(void)
{
    fuzz_sow_sample("linked");
    fuzz_sow_sample("compressed");
    fuzz_sow_sample("cpython");
}

FUZZ_TARGET(elf, run, sow)
