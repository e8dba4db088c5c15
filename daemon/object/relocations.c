#include "object/relocations.h"

#include "object/elf.h"

static void load_section(relocation_list *list, Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Scn *table = elf_getscn(elf, header->sh_link);
    Elf_Data *entries = elf_getdata(section, NULL), *symbols = elf_getdata(table, NULL);
    GElf_Shdr table_header = {0};
    GElf_Rela entry;

    gelf_getshdr(table, &table_header);
    for (int i = 0; gelf_getrela(entries, i, &entry); i++) {
        GElf_Sym symbol = {0};

        gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol);
        array_push(list,
                   (struct relocation){entry.r_offset, entry.r_addend,
                                       elf_strptr(elf, table_header.sh_link, symbol.st_name) ?: "",
                                       symbol.st_shndx, symbol.st_value});
    }
}

static int compare_places(const void *left, const void *right)
{
    return COMPARE(((const struct relocation *)left)->place,
                   ((const struct relocation *)right)->place);
}

void relocations_load(relocation_list *list, Elf *elf, size_t target)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
            header.sh_size <= ELF_MAX_SECTION_BYTES &&
            (target ? header.sh_info == target : (header.sh_flags & SHF_ALLOC) != 0))
            load_section(list, elf, section, &header);
    }
    array_sort(list, compare_places);
}

const struct relocation *relocations_find(const relocation_list *list, uint64_t start, uint64_t end)
{
    size_t before = start ? array_rank(list, place, start - 1) : 0;

    return before < list->count && list->at[before].place < end ? &list->at[before] : NULL;
}
