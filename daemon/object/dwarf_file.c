#include "object/dwarf_file.h"

#include <errno.h>

#include "base/file.h"
#include "base/text.h"
#include "object/elf.h"

static bool is_compressed(Elf *elf)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_COMPRESSED))
            return true;
    }
    return false;
}

/* libdw would unpack them all. Where variables are takes up to a third of a file. */
static void hide_unused_sections(Elf *elf)
{
    static const char *const names[] = {".debug_loc",     ".debug_loclists", ".debug_macro",
                                        ".debug_macinfo", ".debug_frame",    ".debug_pubnames"};
    GElf_Shdr header;

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        Elf_Scn *section = elf_find_section(elf, names[i], &header);

        if (!section)
            continue;
        header.sh_type = SHT_NOBITS;
        header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
        gelf_update_shdr(section, &header);
    }
}

/* Leaves libdw the plain sections to find. */
static struct error *unpack_zstd(struct dwarf_file *file)
{
    GElf_Shdr header;
    size_t size_bytes = 0;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!elf_is_zstd(section) || !gelf_getshdr(section, &header))
            continue;

        void *plain = elf_unpack_section(file->elf, section, SIZE_MAX, &size_bytes);
        if (!plain)
            return error_create(ERROR_CORRUPT, "a section that is compressed with zstd is damaged");
        array_push(&file->unpacked, plain);

        Elf_Data *data = elf_getdata(section, NULL);
        data->d_buf = plain;
        data->d_size = size_bytes;
        data->d_type = ELF_T_BYTE;
        header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
        gelf_update_shdr(section, &header);
    }
    return NULL;
}

/* libdw goes on without a section that it cannot unpack, so a lack of memory would look like
 * damage. Another try tells the two apart. */
static bool lacks_room(Elf *elf)
{
    GElf_Shdr header;
    size_t names = 0;

    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED) ||
            !text_starts_with_any(elf_strptr(elf, names, header.sh_name) ?: "",
                                  TEXTS(".debug_info", ".debug_line", ".debug_str")))
            continue;
        errno = 0;
        if (elf_compress(section, 0, 0) < 0 && errno == ENOMEM)
            return true;
    }
    return false;
}

/* The files that dwz shares call themselves relocatable too, but have no code. */
static bool is_unlinked(Elf *elf)
{
    GElf_Ehdr file;
    GElf_Shdr header;

    if (!gelf_getehdr(elf, &file) || file.e_type != ET_REL)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
            return true;
    }
    return false;
}

static int find_no_other_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                              const char *file, const char *link, GElf_Word crc, char **found)
{
    return -1;
}

/* Its debug info is full of blanks until its sections have been given addresses. */
static struct error *open_relocatable(struct dwarf_file *file, int fd)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_no_other_file,
                                             .section_address = dwfl_offline_section_address};
    Dwarf_Addr bias;

    *file = (struct dwarf_file){.linker = dwfl_begin(&callbacks)};

    Dwfl_Module *module = dwfl_report_offline(file->linker, "module", "module", file_duplicate(fd));
    dwfl_report_end(file->linker, NULL, NULL);
    file->dwarf = dwfl_module_getdwarf(module, &bias);
    file->elf = dwarf_getelf(file->dwarf);
    return file->dwarf
               ? NULL
               : error_create(ERROR_CORRUPT, "the debug info cannot be read: %s", dwfl_errmsg(-1));
}

uint64_t dwarf_file_section_address(const struct dwarf_file *file, const char *name)
{
    GElf_Shdr header;
    size_t names = 0;

    elf_getshdrstrndx(file->elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (gelf_getshdr(section, &header) &&
            strcmp(elf_strptr(file->elf, names, header.sh_name) ?: "", name) == 0)
            return header.sh_addr;
    }
    return 0;
}

struct error *dwarf_file_open(struct dwarf_file *file, int fd)
{
    AUTO_ELF Elf *headers = elf_open(fd);
    bool unpacks = is_compressed(headers);

    if (is_unlinked(headers))
        return open_relocatable(file, fd);

    /* Only what libelf has read into its own memory can be changed. */
    *file = (struct dwarf_file){.elf = elf_begin(fd, unpacks ? ELF_C_READ : ELF_C_READ_MMAP, NULL)};
    if (unpacks) {
        hide_unused_sections(file->elf);
        TRY(unpack_zstd(file));
    }
    file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (lacks_room(file->elf))
        return error_create(ERROR_LIMIT,
                            "its debug info needs more memory than the helper may use");
    return file->dwarf
               ? NULL
               : error_create(ERROR_CORRUPT, "the debug info cannot be read: %s", dwarf_errmsg(-1));
}

void dwarf_file_close(struct dwarf_file *file)
{
    if (!file->linker) {
        dwarf_end(file->dwarf);
        elf_end(file->elf);
    }
    dwfl_end(file->linker);
    array_each (plain, &file->unpacked)
        memory_free(*plain);
    array_deinit(&file->unpacked);
}
