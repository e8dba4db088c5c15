#include "object/symtab.h"

#include <sys/param.h>

#include "object/elf.h"
#include "object/plt.h"

enum {
    MAX_ALIASES = 16,
    MAX_LOOK_BACK = 64
};

static bool make_symbol(Elf *elf, const GElf_Sym *entry, struct symbol *symbol)
{
    int type = GELF_ST_TYPE(entry->st_info);
    GElf_Shdr home;

    if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) || !entry->st_name ||
        entry->st_shndx == SHN_UNDEF || !gelf_getshdr(elf_getscn(elf, entry->st_shndx), &home) ||
        !(home.sh_flags & SHF_EXECINSTR) || entry->st_value - home.sh_addr >= home.sh_size)
        return false;

    uint64_t size_bytes = entry->st_size ?: home.sh_addr + home.sh_size - entry->st_value;
    *symbol = (struct symbol){
        .start = entry->st_value,
        .name = entry->st_name,
        .size_bytes = MIN(size_bytes, SYMTAB_MAX_SIZE_BYTES) & SYMTAB_MAX_SIZE_BYTES,
        .unsized = entry->st_size == 0,
        .local = GELF_ST_BIND(entry->st_info) == STB_LOCAL,
    };
    return true;
}

static void load_table(struct symtab *symtab, Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    bool dynamic = header->sh_type == SHT_DYNSYM;
    GElf_Shdr strings;
    GElf_Sym entry;

    if (symtab->strings_offset[dynamic] || header->sh_size > ELF_MAX_SECTION_BYTES ||
        !gelf_getshdr(elf_getscn(elf, header->sh_link), &strings) || strings.sh_type != SHT_STRTAB)
        return;
    symtab->strings_offset[dynamic] = strings.sh_offset;

    Elf_Data *data = elf_getdata(section, NULL);
    for (int i = 0; gelf_getsym(data, i, &entry); i++) {
        struct symbol symbol;

        if (entry.st_name < strings.sh_size && make_symbol(elf, &entry, &symbol)) {
            symbol.dynamic = dynamic;
            array_push(&symtab->symbols, symbol);
        }
    }
}

void symtab_load(struct symtab *symtab, Elf *elf, struct source file)
{
    GElf_Shdr header;

    *symtab = (struct symtab){0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
            load_table(symtab, elf, section, &header);
    }
    plt_add_symbols(symtab, elf, file);
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;

    return COMPARE(a->start, b->start) ?: COMPARE(b->unsized, a->unsized)
           ?: COMPARE(b->size_bytes, a->size_bytes) ?: COMPARE(b->local, a->local);
}

void symtab_sort(struct symtab *symtab)
{
    array_fit(&symtab->symbols);
    array_sort(&symtab->symbols, compare_symbols);
}

void symtab_deinit(struct symtab *symtab)
{
    array_deinit(&symtab->symbols);
}

const struct symbol *symtab_find(const struct symtab *symtab, uint64_t address, uint64_t floor)
{
    size_t rank = array_rank(&symtab->symbols, start, address);

    /* Labels and nested symbols may stand between an address and the function that holds it. */
    for (size_t back = 1; back <= MIN(rank, MAX_LOOK_BACK); back++) {
        const struct symbol *symbol = &symtab->symbols.at[rank - back];

        if (!symbol->unsized && address - symbol->start < symbol->size_bytes)
            return symbol;
    }

    const struct symbol *nearest = rank ? &symtab->symbols.at[rank - 1] : NULL;
    if (nearest && nearest->start >= floor && address - nearest->start < nearest->size_bytes)
        return nearest;
    return NULL;
}

static bool read_one_name(const struct symtab *symtab, const struct symbol *symbol,
                          struct source file, char name[SYMTAB_MAX_NAME_BYTES])
{
    enum {
        USUAL_BYTES = 256
    };
    uint64_t offset = symtab->strings_offset[symbol->dynamic] + symbol->name;
    ssize_t got = file.read(file.context, offset, name, USUAL_BYTES);

    if (got == USUAL_BYTES && !memchr(name, '\0', USUAL_BYTES))
        got = file.read(file.context, offset, name, SYMTAB_MAX_NAME_BYTES - 1);
    name[MAX(got, 0)] = '\0';
    name[strcspn(name, "@")] = '\0';
    return name[0] != '\0';
}

/* Lower is better: `read` before `__libc_read`, `free` before `cfree`. */
static size_t obscurity(const struct symbol *symbol, const char *name)
{
    return ((size_t)symbol->local * 16 + MIN(strspn(name, "_"), 15)) * SYMTAB_MAX_NAME_BYTES +
           strlen(name);
}

bool symtab_read_name(const struct symtab *symtab, const struct symbol *symbol, struct source file,
                      struct buffer *name)
{
    size_t index = (size_t)(symbol - symtab->symbols.at);
    size_t mark = name->count, best = SIZE_MAX;
    char candidate[SYMTAB_MAX_NAME_BYTES];

    for (size_t back = 0; back <= MIN(index, MAX_ALIASES); back++) {
        const struct symbol *alias = symbol - back;

        if (alias->start != symbol->start || alias->size_bytes != symbol->size_bytes)
            break;
        if (read_one_name(symtab, alias, file, candidate) && obscurity(alias, candidate) < best) {
            best = obscurity(alias, candidate);
            name->count = mark;
            buffer_printf(name, "%s%s", candidate, alias->plt ? "@plt" : "");
        }
    }
    return best != SIZE_MAX;
}
