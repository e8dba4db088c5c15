#include "object/plt.h"

#include <sys/param.h>

#include "arch/arch.h"
#include "base/table.h"
#include "object/elf.h"

/* Finding the target of an indirect function takes a pass over all symbols. */
enum {
    MAX_INDIRECT_FUNCTIONS = 256
};

struct entry {
    uint64_t key; /* the GOT slot */
    uint64_t address;
    uint32_t size_bytes;
};

struct naming {
    struct symtab *symtab;
    size_t real_symbols;
    size_t indirect_functions;
    struct table entries;
    Elf_Data *dynamic_symbols; /* of the relocations under way */
};

static void find_entries(Elf *elf, const char *section_name, struct table *entries)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_find_section(elf, section_name, &header);
    Elf_Data *data =
        section && header.sh_size <= ELF_MAX_SECTION_BYTES ? elf_getdata(section, NULL) : NULL;

    if (!data || !data->d_buf)
        return;

    /* From the end, so that each entry knows where the next begins. */
    size_t end = data->d_size;
    for (size_t step = data->d_size / ARCH_PLT_STEP_BYTES; step-- > 0;) {
        size_t at = step * ARCH_PLT_STEP_BYTES;
        uint64_t slot;

        if (arch_plt_slot((uint8_t *)data->d_buf + at, data->d_size - at, header.sh_addr + at,
                          &slot)) {
            *(struct entry *)table_ensure(entries, &slot) = (struct entry){
                slot, header.sh_addr + at, (uint32_t)MIN(end - at, ARCH_PLT_ENTRY_BYTES)};
            end = at;
        }
    }
}

static void add_symbol(struct naming *naming, const struct entry *entry, uint32_t name,
                       bool dynamic)
{
    struct symbol symbol = {.start = entry->address, .name = name, .dynamic = dynamic, .plt = true};

    symbol.size_bytes = entry->size_bytes & SYMTAB_MAX_SIZE_BYTES;
    array_push(&naming->symtab->symbols, symbol);
}

static void apply(void *context, const void *bytes)
{
    struct naming *naming = context;
    const Elf64_Rela *relocation = bytes;
    uint32_t type = ELF64_R_TYPE(relocation->r_info);
    GElf_Sym target;

    if (type != ARCH_RELOCATION_JUMP_SLOT && type != ARCH_RELOCATION_GLOBAL &&
        type != ARCH_RELOCATION_INDIRECT)
        return;

    const struct entry *entry = table_find(&naming->entries, &relocation->r_offset);
    if (!entry)
        return;
    if (type != ARCH_RELOCATION_INDIRECT) {
        if (gelf_getsym(naming->dynamic_symbols, (int)ELF64_R_SYM(relocation->r_info), &target))
            add_symbol(naming, entry, target.st_name, true);
    } else if (naming->indirect_functions++ < MAX_INDIRECT_FUNCTIONS) {
        for (size_t i = 0; i < naming->real_symbols; i++) {
            struct symbol resolver = naming->symtab->symbols.at[i];

            if (resolver.start == (uint64_t)relocation->r_addend)
                add_symbol(naming, entry, resolver.name, resolver.dynamic);
        }
    }
}

static void apply_section(struct naming *naming, Elf *elf, const GElf_Shdr *header,
                          struct source file)
{
    Elf_Scn *symbols = elf_getscn(elf, header->sh_link);
    GElf_Shdr symbols_header;
    bool usable = gelf_getshdr(symbols, &symbols_header) && symbols_header.sh_type == SHT_DYNSYM &&
                  symbols_header.sh_size <= ELF_MAX_SECTION_BYTES;

    naming->dynamic_symbols = usable ? elf_getdata(symbols, NULL) : NULL;
    source_each_entry(file, header->sh_offset, MIN(header->sh_size, ELF_MAX_SECTION_BYTES),
                      sizeof(Elf64_Rela), apply, naming);
}

void plt_add_symbols(struct symtab *symtab, Elf *elf, struct source file)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    struct naming naming = {.symtab = symtab,
                            .real_symbols = symtab->symbols.count,
                            .indirect_functions = 0,
                            .entries = TABLE_BY_KEY(struct entry)};
    GElf_Shdr header;

    if (gelf_getclass(elf) != ELFCLASS64)
        return;
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        find_entries(elf, sections[i], &naming.entries);
    for (Elf_Scn *section = NULL; naming.entries.count && (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
            (header.sh_flags & SHF_ALLOC))
            apply_section(&naming, elf, &header, file);
    }
    table_clear(&naming.entries);
}
